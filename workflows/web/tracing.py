"""A span for each request, which continues the caller's trace."""

import re
from collections.abc import Callable

from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse

from workflows import telemetry

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_VARIABLE = re.compile(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>")


class Tracing:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        if telemetry.tracer is None:
            raise MiddlewareNotUsed
        self._get_response, self._traces = get_response, telemetry.tracer

    def __call__(self, request: HttpRequest) -> HttpResponse:
        method = request.method if request.method in _METHODS else "_OTHER"
        with self._traces.serving(method, request.headers) as answered:
            response = self._get_response(request)
            answered(_route(request), response.status_code)
        return response


def _route(request: HttpRequest) -> str | None:
    """The URL pattern, like `/api/v1/runs/{id}`. The path itself may hold a secret, as an ingress URL does."""
    if request.resolver_match is None:
        return None
    named = _VARIABLE.sub(lambda found: f"{{{found[1] or found[2]}}}", request.resolver_match.route)
    return "/" + re.sub(r"[\^$\\]|/\?", "", named)
