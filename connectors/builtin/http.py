"""The `http` connector, and its tool `http.request`."""

import re
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlencode

from django.db import connection as pooled
from pydantic import AfterValidator, Field, ValidationError, model_validator
from urllib3 import HTTPHeaderDict
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from connectors import client, secrets
from connectors.models import Connection
from connectors.registry import Connector, Shape
from workflows.language import data, limits
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Problem, path_text, printable
from workflows.tools import Context, Tool, ToolError

_TRANSIENT = {408, 425, 429, *range(500, 600)}
_UNKNOWN_OUTCOME = {502, 504}  # a gateway does not know what the service behind it did
_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_FRAMING = {"content-length", "transfer-encoding", "host"}
_LONGEST_ERROR_BODY = 64 << 10


def _headers(given: JsonObject) -> dict[str, str]:
    headers = {name: data.as_text(value) for name, value in given.items() if value is not None}
    for name, value in headers.items():
        if not re.fullmatch(_TOKEN, name) or name.lower() in _FRAMING:
            raise ValueError(f"`{name}` cannot be set as a header.")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise ValueError(f"The header `{name}` holds a line break or another control character.")
    return headers


def _parse(url: str) -> Url:
    try:
        parts = parse_url(url.strip())
    except LocationParseError:
        parts = Url()
    if parts.scheme not in ("http", "https") or not parts.host:
        raise ValueError("It must be an http or https URL.")
    if parts.auth:
        raise ValueError(
            "A URL cannot hold a password, which would be shown in the history. Use a connection's secret."
        )
    return parts


def _base_url(url: str) -> str:
    if (parts := _parse(url)).query is not None or parts.fragment is not None:
        raise ValueError("A base URL has no `?` or `#`.")
    return url.strip()


class Config(Shape):
    base_url: Annotated[str, AfterValidator(_base_url)]
    headers: Annotated[dict[str, Any], AfterValidator(_headers)] = {}


class Secrets(Shape):
    bearer_token: Annotated[str, Field(pattern=r"^[ -~]+$")] | None = None


class _Input(Shape):
    method: Annotated[str, Field(pattern=r"^[A-Za-z]{1,20}$")] = "GET"
    url: str | None = None
    path: str | None = None
    query: dict[str, Any] | None = None
    headers: Annotated[dict[str, Any], AfterValidator(_headers)] = {}
    json_: Any = Field(None, alias="json")
    form: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        if self.url is not None and self.path is not None:
            raise ValueError("Give `url` or `path`, not both.")
        if self.form is not None and "json_" in self.model_fields_set:
            raise ValueError("Give `json` or `form`, not both.")
        return self


def request(input: Json, context: Context) -> JsonObject:
    try:
        wanted = _Input.model_validate(input)
    except ValidationError as error:
        details = error.errors()[0]
        where, why = path_text(("input", *details["loc"])), details["msg"].removeprefix("Value error, ")
        raise ToolError("tool_error", f"`http.request` cannot use `{where}`: {why}") from None
    config, hidden = _connection(context)
    url = _address(wanted, config)
    headers = HTTPHeaderDict({"User-Agent": "Stepwell", "Idempotency-Key": context.idempotency_key})
    body = _body(wanted, headers)
    for name, value in (*(config.headers.items() if config else ()), *wanted.headers.items()):
        headers[name] = value.encode().decode("latin-1")  # which the standard library sends as the UTF-8 that it is
    if token := hidden.get("bearer_token"):
        headers["Authorization"] = f"Bearer {token}"
    method = wanted.method.upper()
    try:
        reply = client.send(method, url.url, headers, body, context)
    except ToolError as error:
        error.message = secrets.redact(error.message, hidden.values())
        raise
    return _result(reply, f"{method} {url._replace(query=None, fragment=None).url}", list(hidden.values()))


def _connection(context: Context) -> tuple[Config | None, dict[str, str]]:
    if context.connection is None:
        return None, {}
    found = Connection.objects.of(context.tenant).filter(name=context.connection, connector="http").first()
    pooled.close()  # back to the pool, for as long as the call takes
    if found is None:
        raise ToolError(
            "tool_error", f"There is no `http` connection named `{context.connection}`. Create it, then retry."
        )
    return Config.model_validate(found.config), secrets.unseal(found.sealed_secrets)


def _address(wanted: _Input, config: Config | None) -> Url:
    if wanted.url is not None:
        text = wanted.url
    elif config:
        text = f"{config.base_url.rstrip('/')}/{wanted.path.lstrip('/')}" if wanted.path else config.base_url
    else:
        raise ToolError("tool_error", "`http.request` needs a `url`, or a `path` and the step's `connection`.")
    if ".." in (unquote(segment).strip() for segment in re.split(r"[/\\]", re.split(r"[?#]", text)[0])):
        raise ToolError("address_refused", "The path has a `..` segment, which could lead out of the service's API.")
    try:
        url = _parse(text)
    except ValueError as error:
        raise ToolError("address_refused", f"The address cannot be used. {error}") from None
    if config and _origin(url) != _origin(_parse(config.base_url)):
        raise ToolError(
            "address_refused", "The `url` is not on the connection's own origin, so its credentials cannot go there."
        )
    return url._replace(query="&".join(filter(None, (url.query, _encoded(wanted.query or {})))) or None)


def _origin(url: Url) -> tuple[object, ...]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


def _encoded(fields: JsonObject) -> str:
    """A list repeats its name, and null leaves it out."""
    pairs = ((name, item) for name, value in fields.items() for item in (value if isinstance(value, list) else [value]))
    return urlencode([(name, data.as_text(data.for_service(item))) for name, item in pairs if item is not None])


def _body(wanted: _Input, headers: HTTPHeaderDict) -> bytes | None:
    if wanted.form is not None:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        return _encoded(wanted.form).encode()
    if "json_" in wanted.model_fields_set:
        headers["Content-Type"] = "application/json"
        return data.encode(data.for_service(wanted.json_))
    return None


def _result(reply: client.Reply, what: str, hidden: list[str]) -> JsonObject:
    status, succeeded = reply.status, 200 <= reply.status < 300
    try:
        body = secrets.redact(_content(reply), hidden)
        result = {"status": status, "headers": secrets.redact(reply.headers, hidden), "body": body}
        data.check(result if succeeded else [body])
        data.check_size(result, "The reply")
    except Invalid as misfit:
        body = printable(secrets.redact((reply.body or b"").decode(errors="replace"), hidden), _LONGEST_ERROR_BODY)
        if succeeded:
            message = secrets.redact(f"The reply to {what} cannot be used. {misfit}", hidden)
            raise ToolError("bad_response", message, {"status": status, "body": body}) from None
    if succeeded:
        return result
    raise ToolError(
        "http_error",
        f"{what} was answered with {status}.",
        {"status": status, "body": body},
        transient=status in _TRANSIENT,
        unknown=status in _UNKNOWN_OUTCOME,
        retry_after=_retry_after(reply.headers.get("retry-after", "")),
    )


def _content(reply: client.Reply) -> Json:
    if reply.body is None:
        raise Invalid(Problem("too_large", f"It is larger than {limits.DATA_BYTES}, or cannot be decompressed."))
    content_type = Message()
    content_type["Content-Type"] = reply.headers.get("content-type", "text/plain")
    is_json = re.search(r"[/+]json$", content_type.get_content_type()) is not None
    try:
        text = reply.body.decode(content_type.get_content_charset("utf-8"), "strict" if is_json else "replace")
    except (LookupError, ValueError):
        raise Invalid(Problem("malformed", "It is not text in the encoding that it names.")) from None
    if not is_json:
        return text
    return data.parse(text.removeprefix("\ufeff")) if text.strip() else None


def _retry_after(text: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text.strip()):
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


CONNECTOR = Connector(
    id="http",
    provider="HTTP",
    config=Config,
    secrets=Secrets,
    tools={"http.request": Tool(request, error_details={"status": None})},
)
