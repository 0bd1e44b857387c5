"""The `graphql` connector, and its tool `graphql.query`."""

from typing import Any

from connectors import calling
from connectors.http import replies, requests, shapes
from connectors.http.requests import Body, Request, Service
from connectors.registry import Connector, Sample, Shape
from workflows.language.data import Json, JsonObject, as_text
from workflows.tools import Context, ToolError

_ACCEPT = {"Accept": "application/graphql-response+json, application/json;q=0.9"}


class _Input(Shape):
    query: shapes.Text
    variables: dict[str, Any] | None = None


def _query(wanted: _Input, connection: Service, context: Context) -> Json:
    body = Body.json(wanted.model_dump(exclude_none=True))
    request = Request("POST", requests.address(connection.config.base_url), _ACCEPT, body)
    try:
        result = request.send_over(connection, context)
    except ToolError as error:
        if error.code == "http_error" and not error.transient:  # a query that is not valid comes back as a 4xx
            _refuse_errors(error.details)
        raise
    _refuse_errors(result)
    if "data" not in (answer := replies.object_body(result, "the GraphQL service")):
        details = {"status": result["status"], "body": answer}
        raise ToolError(
            "bad_response", "The GraphQL service's reply has neither `data` nor `errors`.", details, unknown=True
        )
    return answer["data"]


def _refuse_errors(result: JsonObject) -> None:
    body = result["body"]
    if isinstance(body, dict) and (errors := body.get("errors")):
        first = errors[0] if isinstance(errors, list) else errors
        message = as_text(first.get("message", first) if isinstance(first, dict) else first)
        details = {"status": result["status"], "errors": errors, "data": body.get("data")}
        raise ToolError("graphql_error", f"The GraphQL service says: {message}", details)


def _as_method(input: Json, _: object) -> str:
    """The HTTP method that decides if a repeat is safe. All requests are POSTs, but only mutations write."""
    return "POST" if "mutation" in calling.read(_Input, input).query else "GET"


def _test(connection: Service, context: Context) -> str:
    _query(_Input(query="{ __typename }"), connection, context)
    return "The service answered a query."


CONNECTOR = Connector(
    id="graphql",
    provider="GraphQL",
    config=shapes.Config,
    secrets=shapes.Secrets,
    check=shapes.check_credentials,
    tools={
        "graphql.query": calling.tool(
            "graphql",
            _Input,
            _query,
            error_details=requests.ERROR_DETAILS,
            repetition=requests.repetition("graphql", _as_method),
        )
    },
    test=_test,
    sample=Sample(
        lambda host, port: {"base_url": f"http://{host}:{port}/graphql"},
        {"api_key": "sample-key"},
        {"graphql.query": {"query": "{ orders { id } }"}},
    ),
)
