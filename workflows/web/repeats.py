"""What a view can tell the middleware that makes every form act once, `workflows.web.once`."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.http import HttpResponse

_View = TypeVar("_View", bound=Callable[..., Any])


def repeatable(view: _View) -> _View:
    """Exempts a view from `once`, for a form that only reads and needs a transaction of its own."""
    vars(view)["repeatable"] = True
    return view


def acted(response: HttpResponse, go_to: str, warning: str) -> HttpResponse:
    """Marks a response that shows a secret, and so cannot redirect, as having acted. A repeat gets the warning."""
    vars(response)["on_repeat"] = {"location": go_to, "warning": warning}
    return response
