"""What is answered before any view, and errors that no view has handled: JSON for programs, and a page for people."""

from collections.abc import Callable
from http import HTTPStatus

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from workflows import database
from workflows.api.problems import problem
from workflows.language.problems import printable

_API = "/api/"
_NO_DATABASE = "The database cannot be reached. Nothing is lost: try again shortly."


class _Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response


class Probes(_Middleware):
    """First of all, because a load balancer calls a node by its address, which is no allowed host."""

    def __call__(self, request: HttpRequest) -> HttpResponse:
        probe = request.path_info.rstrip("/")
        if probe not in ("/healthz", "/readyz"):
            return self.get_response(request)
        if probe == "/readyz":
            try:
                database.now()
            except database.UNAVAILABLE:
                return problem(503, "database_unavailable", _NO_DATABASE)
        return JsonResponse({"status": "ok"})

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, database.UNAVAILABLE):
            return None
        response = _error(request, 503, "database_unavailable", _NO_DATABASE)
        response["Retry-After"] = "2"
        return response


class Addresses(_Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "\0" in request.path_info or "%00" in request.META.get("QUERY_STRING", ""):
            return _error(request, 400, "invalid_input", "The address cannot hold a NUL character.")
        if request.path_info.startswith(_API):
            request.path_info = request.path_info.removesuffix("/")
        return self.get_response(request)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return _error(
            request, 400, "unknown_host", "Stepwell does not answer to this host name. Set STEPWELL_PUBLIC_URL."
        )
    return _error(request, 400, "invalid_input", printable(str(exception)) or "The request cannot be read.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 403, "forbidden", str(exception) or "Your access level does not allow this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 404, "not_found", f"There is nothing at {request.path}.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _error(request, 500, "internal_error", "Stepwell failed. The cause is in the server's log.")


def _error(request: HttpRequest, status: int, code: str, detail: str) -> HttpResponse:
    if request.path_info.startswith((_API, "/metrics", "/hooks/")):
        return problem(status, code, detail)
    return HttpResponse(
        render_to_string("error.html", {"title": HTTPStatus(status).phrase, "detail": detail}), status=status
    )
