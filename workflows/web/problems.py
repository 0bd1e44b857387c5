"""Errors, as RFC 9457 problem details."""

from collections.abc import Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import Http404, JsonResponse
from rest_framework import exceptions

from workflows.errors import BadRequest, Forbidden, Invalid, NotFound, Refused, TooLarge, Unavailable
from workflows.language import limits
from workflows.language.problems import Path, Problem, printable
from workflows.publishing.versions import InvalidDefinition

_STATUSES = {NotFound: 404, Forbidden: 403, BadRequest: 400, Unavailable: 503}
_CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found", 405: "method_not_allowed"}


def problem(status: int, code: str, detail: str, errors: Iterable[Problem] = ()) -> JsonResponse:
    body: dict[str, Any] = {
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "detail": printable(detail),
    }
    if errors or status == 400:
        body["errors"] = [error.as_json() for error in errors or [Problem(code, body["detail"])]]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse(body, status=status, content_type="application/problem+json", headers=headers)


def handle(error: Exception, context: Mapping[str, Any]) -> JsonResponse | None:
    if isinstance(error, exceptions.ValidationError):
        error = Invalid(*_flatten(error.detail, ()))
    if isinstance(error, RequestDataTooBig):
        error = TooLarge("The request", limits.DATA_BYTES)
    if isinstance(error, TooLarge):
        return problem(413, "too_large", str(error))
    if isinstance(error, Invalid):
        return problem(
            400,
            "invalid_definition" if isinstance(error, InvalidDefinition) else "invalid_input",
            str(error),
            error.problems,
        )
    if isinstance(error, Refused):
        return problem(status_of(error), error.code, error.message)
    if isinstance(error, Http404):
        return problem(404, "not_found", f"There is nothing at {context['request'].path}.")
    if isinstance(error, exceptions.APIException):
        return problem(error.status_code, _CODES.get(error.status_code, "invalid_input"), str(error.detail))
    return None


def status_of(error: Refused) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)


def _flatten(detail: Any, path: Path) -> Iterator[Problem]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _flatten(inner, path if key == "non_field_errors" else (*path, key))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _flatten(inner, path)
    else:
        yield Problem(detail.code or "invalid", printable(str(detail)), path)
