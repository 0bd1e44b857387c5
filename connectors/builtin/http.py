"""The `http` connector, and its tool `http.request`, which also works without a connection."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from connectors import calling, connections
from connectors.http import requests, shapes
from connectors.http.requests import Body, Request
from connectors.registry import Connector, Sample, Shape
from workflows.language.data import Json, JsonObject
from workflows.tools import Context, Tool, ToolError


class _Input(Shape):
    method: Annotated[str, Field(pattern=r"^[A-Za-z]{1,20}$")] = "GET"
    url: str | None = None
    path: str | None = None
    query: dict[str, Any] | None = None
    headers: shapes.Headers = Field({})
    json_: Any = Field(None, alias="json")
    form: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        if self.url is not None and self.path is not None:
            raise ValueError("Give `url` or `path`, not both.")
        if self.form is not None and "json_" in self.model_fields_set:
            raise ValueError("Give `json` or `form`, not both.")
        return self

    def request(self, base_url: str | None) -> Request:
        if self.url is not None:
            url = requests.address(self.url, self.query)
        elif base_url:
            url = requests.below(base_url, self.path, self.query)
        else:
            raise ToolError("tool_error", "`http.request` needs a `url`, or a `path` and the step's `connection`.")
        body = Body.json(self.json_) if "json_" in self.model_fields_set else None
        return Request(self.method.upper(), url, self.headers, body if self.form is None else Body.form(self.form))


def request(input: Json, context: Context) -> JsonObject:
    wanted = calling.read(_Input, input)
    if context.connection is None:
        return wanted.request(None).send(context, [])
    connection: requests.Service = connections.open_(context.tenant, context.connection, "http")
    with calling.hiding(connection.hidden):
        return wanted.request(connection.config.base_url).send_over(connection, context)


CONNECTOR = Connector(
    id="http",
    provider="HTTP",
    config=shapes.Config,
    secrets=shapes.Secrets,
    check=shapes.check_credentials,
    tools={"http.request": Tool(request, error_details=requests.ERROR_DETAILS)},
    test=requests.probe,
    sample=Sample(
        lambda host, port: {"base_url": f"http://{host}:{port}"},
        {"bearer_token": "sample-token"},
        {"http.request": {"method": "POST", "path": "/orders", "json": {"id": 1}}},
    ),
)
