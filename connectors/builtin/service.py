"""The `service` connector, and its tool `service.call`: a microservice, called by its OpenAPI document."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from connectors import calling
from connectors.connections import Opened
from connectors.http import openapi, requests, shapes
from connectors.registry import Connector, Sample, Shape
from workflows.errors import Invalid
from workflows.language.data import Json, JsonObject
from workflows.language.problems import did_you_mean, printable
from workflows.tools import Context, ToolError


class Config(shapes.Config):
    openapi: dict[str, Any] = Field(title="OpenAPI document")
    """Version 3.0 or 3.1. Its servers are ignored: calls go to the base URL."""


class _Input(Shape):
    operation: str
    parameters: dict[str, Any] | None = None
    body: Any = None


def _check(config: Config, secrets: shapes.Secrets) -> None:
    shapes.check_credentials(config, secrets)
    openapi.check(config.openapi)


def _call(wanted: _Input, service: Opened[Config, shapes.Secrets], context: Context) -> JsonObject:
    operations = dict(openapi.operations(service.config.openapi))
    if wanted.operation not in operations:
        name = printable(wanted.operation, 200)
        raise ToolError("tool_error", f"`{service.row}` has no operation `{name}`.{did_you_mean(name, operations)}")
    given = {"parameters": {name: value for name, value in (wanted.parameters or {}).items() if value is not None}}
    if wanted.body is not None:
        given["body"] = wanted.body
    try:
        request = operations[wanted.operation].request(service.config.base_url, given)
    except Invalid as error:
        raise calling.unusable(error) from None
    return replace(request, as_file="unless_text").send_over(service, context)


def _method(input: Json, config: Config | None) -> str:
    operations = dict(openapi.operations(config.openapi)) if config else {}
    found = operations.get(calling.read(_Input, input).operation)
    return found.method if found else "POST"


_SAMPLE = {"openapi": "3.1.0", "paths": {"/orders": {"get": {"operationId": "listOrders"}}}}

CONNECTOR = Connector(
    id="service",
    provider="Microservice",
    config=Config,
    secrets=shapes.Secrets,
    check=_check,
    tools={
        "service.call": calling.tool(
            "service",
            _Input,
            _call,
            error_details=requests.ERROR_DETAILS,
            repetition=requests.repetition("service", _method),
        )
    },
    test=requests.probe,
    sample=Sample(
        lambda host, port: {"base_url": f"http://{host}:{port}", "username": "sample", "openapi": _SAMPLE},
        {"password": "sample-password"},
        {"service.call": {"operation": "listOrders"}},
    ),
)
