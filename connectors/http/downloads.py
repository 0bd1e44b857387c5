"""A reply that becomes a file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.parser import HeaderParser
from email.policy import HTTP
from itertools import chain
from urllib.parse import unquote

from urllib3.util import Url

from connectors import client, secrets, text
from workflows.language import files
from workflows.language.data import JsonObject
from workflows.language.problems import Invalid
from workflows.tools import Context, ToolError


@dataclass(frozen=True)
class Download:
    url: Url
    context: Context
    hidden: list[str]
    always: bool

    def __call__(self, reply: client.Reply, head: bytes, rest: Iterable[bytes]) -> JsonObject | None:
        """Stores a successful reply, unless it is text."""
        if not 200 <= reply.status < 300 or not (self.always or _is_binary(reply, head)):
            return None
        try:
            chunks = self._without_secrets(chain([head], rest))
            return self.context.make_file(self._name(reply), chunks, reply.content_type)
        except ToolError as error:
            code = "bad_response" if error.code == "tool_error" else error.code
            details = {"status": reply.status}
            raise ToolError(code, error.message, details, transient=error.transient, unknown=True) from None

    def _name(self, reply: client.Reply) -> str:
        """The name that the service suggests, or else the end of the address."""
        header = reply.headers.get("content-disposition", "").encode("latin-1").decode(errors="replace")
        suggested = HeaderParser(policy=HTTP).parsestr(f"Content-Disposition: {header}").get_filename()
        name = "download"
        for candidate in (unquote(self.url.path or ""), suggested or ""):
            with suppress(Invalid):
                name = files.clean_name(secrets.redact(candidate, self.hidden))
        extension = files.extension(text.media_type(reply.content_type))
        return name if "." in name else name[: files.LONGEST_NAME - len(extension)] + extension

    def _without_secrets(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Refuses a file that echoes a credential. Replacing it, as in text, would corrupt the file."""
        sought, seen = [each.encode() for each in self.hidden if len(each) >= secrets.LONG_SECRET], b""
        overlap = max(map(len, sought), default=1)
        for chunk in chunks:
            seen = seen[-overlap:] + chunk
            if any(each in seen for each in sought):
                raise ToolError("bad_response", "The reply holds a secret of the connection, so it cannot be kept.")
            yield chunk


def _is_binary(reply: client.Reply, head: bytes) -> bool:
    """A reply that calls itself text never is. If it cannot be read, that is an error."""
    if text.is_declared_text(reply.content_type):
        return False
    if reply.body is None:  # too large to be kept as text
        return bool(reply.content_type) or b"\0" in head
    try:
        return "\0" in text.decode(reply.body, reply.content_type)
    except Invalid:
        return True
