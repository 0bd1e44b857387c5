"""What the middleware shares."""

import logging
from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from workflows.db import database, disk
from workflows.web.problems import problem

FOR_PROGRAMS = ("/api/", "/metrics", "/hooks/", "/readyz")  # every other address is a page, for people
_NO_DATABASE = "The database cannot be reached. Nothing is lost: try again shortly."

logger = logging.getLogger(__name__)


class Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)


def refusal(request: HttpRequest, status: int, code: str, detail: str) -> HttpResponse:
    """An error response: JSON for API clients, and a page for browsers."""
    if request.path_info.startswith(FOR_PROGRAMS):
        return problem(status, code, detail)
    return HttpResponse(
        render_to_string("error.html", {"title": HTTPStatus(status).phrase, "detail": detail}), status=status
    )


def is_outage(error: BaseException | None) -> bool:
    return isinstance(error, database.UNAVAILABLE) or disk.is_full(error)


def unavailable(request: HttpRequest, error: BaseException | None) -> HttpResponse:
    """The response when the database cannot be reached or the disk is full."""
    if error and disk.is_full(error):
        logger.error("%s", disk.explain(error))
        response = refusal(request, 503, "disk_full", disk.FULL)
    else:
        response = refusal(request, 503, "database_unavailable", _NO_DATABASE)
    response["Retry-After"] = "2"
    return response
