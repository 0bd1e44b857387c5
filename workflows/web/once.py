"""Makes every form act once, however often it is sent: by a double click, a reload or a connection that broke.

Each form that a page shows carries a random key beside its CSRF token. A form that has acted answers with a redirect.
That is stored in the same transaction, and is the answer to the same key and content from then on. A form that is
shown again, with its errors or a preview, has not acted.
"""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from workflows.access import sessions
from workflows.language.data import Json
from workflows.runtime import idempotency
from workflows.web.base import FOR_PROGRAMS, Middleware, is_outage, unavailable

FIELD = "once"
_View = TypeVar("_View", bound=Callable[..., Any])


def repeatable(view: _View) -> _View:
    """Exempts a view from the middleware, for a form that only reads and needs a transaction of its own."""
    vars(view)["repeatable"] = True
    return view


def acted(response: HttpResponse, go_to: str, warning: str) -> HttpResponse:
    """Marks a response that cannot redirect, such as one with a secret, as having acted. A repeat gets the warning."""
    vars(response)["on_repeat"] = {"location": go_to, "warning": warning}
    return response


class Once(Middleware):
    """Answers a repeated form from its stored reply. It must come last, because it calls the view itself."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if request.method != "POST" or request.path_info.startswith(FOR_PROGRAMS) or hasattr(view, "repeatable"):
            return None
        if not request.POST.get(FIELD) or (member := sessions.member(request)) is None:
            return None
        try:
            with idempotency.reply(member, request.get_full_path(), _key(request), None) as stored:
                if stored.reply:
                    return _repeated(request, **stored.reply)
                earlier = len(messages.get_messages(request))
                response = view(request, *args, **kwargs)
                stored.reply = None if _has_failed(request, earlier) else _on_repeat(response)
                return response
        except Exception as error:
            if not is_outage(error):
                raise
            return unavailable(request, error)


def _key(request: HttpRequest) -> str:
    """The form's key and its content together, so that a form that was changed after Back is a new one.

    The random key is stored nowhere, so the digest gives away no password that was typed.
    """
    digest = hashlib.sha256(ascii([pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken"]).encode())
    for file in (file for name in request.FILES for file in request.FILES.getlist(name)):
        digest.update(ascii([file.name, file.size]).encode())
        for chunk in file.chunks():
            digest.update(chunk)
        file.seek(0)
    return digest.hexdigest()


def _has_failed(request: HttpRequest, earlier: int) -> bool:
    """Whether the view added an error message. No reply is stored then, so a repeat shows the error too."""
    said: Any = messages.get_messages(request)
    added = list(said)[earlier:]
    said.used = False
    for message in added:  # Django resolves a lazy translation only in a message that nobody has looked at
        message.message = str(message.message)
    return any(message.level >= messages.ERROR for message in added)


def _on_repeat(response: HttpResponse) -> Json:
    if isinstance(response, HttpResponseRedirect):
        return {"location": response.url}
    return getattr(response, "on_repeat", None)


def _repeated(request: HttpRequest, location: str, warning: str | None = None) -> HttpResponse:
    if warning:
        messages.warning(request, warning)
    else:
        messages.info(request, _("The form was sent twice, and was handled once."))
    return HttpResponseRedirect(location)
