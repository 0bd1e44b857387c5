"""A reply as a step's result, or as its error."""

import re
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime

from connectors import client, secrets
from workflows.language import data, limits
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Problem, printable
from workflows.tools import ToolError

TRANSIENT = {408, 425, 429, *range(500, 600)}
_UNKNOWN_OUTCOME = {502, 504}  # a gateway does not know what the service behind it did
_LONGEST_ERROR_BODY = 64 << 10


def result(reply: client.Reply, what: str, hidden: list[str]) -> JsonObject:
    status, succeeded = reply.status, 200 <= reply.status < 300
    try:
        body = secrets.redact(_content(reply), hidden)
        whole = {"status": status, "headers": secrets.redact(reply.headers, hidden), "body": body}
        data.check(whole if succeeded else [body])
        data.check_size(whole, "The reply")
    except Invalid as misfit:
        body = printable(secrets.redact((reply.body or b"").decode(errors="replace"), hidden), _LONGEST_ERROR_BODY)
        if succeeded:
            message = secrets.redact(f"The reply to {what} cannot be used. {misfit}", hidden)
            raise ToolError("bad_response", message, {"status": status, "body": body}) from None
    if succeeded:
        return whole
    raise ToolError(
        "http_error",
        f"{what} was answered with {status}.",
        {"status": status, "body": body},
        transient=status in TRANSIENT,
        unknown=status in _UNKNOWN_OUTCOME,
        retry_after=retry_after(reply.headers.get("retry-after", "")),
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


def retry_after(text: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text.strip()):
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def object_body(result: JsonObject, service: str) -> JsonObject:
    if not isinstance(body := result["body"], dict):
        details = {"status": result["status"], "body": printable(data.as_text(body), _LONGEST_ERROR_BODY)}
        raise ToolError("bad_response", f"The reply of {service} is not a JSON object.", details)
    return body
