"""The addresses at which pages upload a file, and link to one."""

from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from workflows.access import sessions
from workflows.errors import Invalid, Refused, TooLarge, invalid
from workflows.files import readers, serving, uploads
from workflows.forms import files as form_files
from workflows.forms.typed import option_text
from workflows.language import files, limits
from workflows.language.file_format import Limits
from workflows.language.limits import Limit
from workflows.web.base import refusal
from workflows.web.problems import status_of


@require_safe
def download(request: HttpRequest, file_id: UUID) -> HttpResponseBase:
    """With `?preview`, a picture or a PDF opens in the browser."""
    if (member := sessions.member(request)) is None:
        return redirect_to_login(request.get_full_path())
    try:
        return serving.to_browser(readers.find(member, file_id), preview="preview" in request.GET)
    except Refused as error:
        return refusal(request, status_of(error), error.code, error.message)


@require_POST
def upload(request: HttpRequest) -> JsonResponse:
    if (member := sessions.member(request)) is None:
        return JsonResponse(
            {"error": _("You are signed out. Sign in in another tab, and choose the file again.")}, status=403
        )
    return receive(request, member.tenant_id, member.username)


def receive(request: HttpRequest, tenant: str, uploader: str, limit: Limit = limits.FILE_BYTES) -> JsonResponse:
    """Stores what the upload control sent, and answers with its part of the form. Files lie below the same address.

    The type is taken from the name, because that is what decides which program opens the file on a clerk's machine.
    """
    if uploads.ASKING in request.META:
        return JsonResponse({}, status=202)
    name, wanted = request.GET.get("name", ""), Limits(tuple(filter(None, request.GET.get("accept", "").split(","))))
    try:
        name = files.clean_name(name)
        if not wanted.accepts(files.media_type(None, name)):  # to say so early. The form's schema decides.
            raise invalid("file", form_files.in_words(wanted))
        file = uploads.upload(tenant, uploader, name, request, limit)
    except Invalid as error:
        return _refused(name, error.problems[0].message, 400)
    except TooLarge as error:
        return _refused(name, str(error), 413)
    except Refused as error:
        return _refused(name, error.message, status_of(error))
    shown = {"file": form_files.Shown(file.value, option_text(file.value)), "name": request.GET.get("field", "")}
    return JsonResponse({"html": render_to_string("forms/file.html", shown | {"files_url": request.path})}, status=201)


def _refused(name: str, why: str, status: int) -> JsonResponse:
    return JsonResponse({"error": _("%(name)s was not taken. %(why)s") % {"name": name, "why": why}}, status=status)
