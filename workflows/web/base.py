"""What the middleware shares."""

from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from workflows.api.problems import problem

FOR_PROGRAMS = ("/api/", "/metrics", "/hooks/")  # every other address is a page, for people
NO_DATABASE = "The database cannot be reached. Nothing is lost: try again shortly."


class Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response


def refusal(request: HttpRequest, status: int, code: str, detail: str) -> HttpResponse:
    """JSON for programs, and a page for people."""
    if request.path_info.startswith(FOR_PROGRAMS):
        return problem(status, code, detail)
    return HttpResponse(
        render_to_string("error.html", {"title": HTTPStatus(status).phrase, "detail": detail}), status=status
    )


def unavailable(request: HttpRequest) -> HttpResponse:
    response = refusal(request, 503, "database_unavailable", NO_DATABASE)
    response["Retry-After"] = "2"
    return response
