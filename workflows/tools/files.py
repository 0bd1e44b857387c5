"""How a tool reaches its run's files. Workers keep them in storage, and the test kit in memory."""

from collections.abc import Iterable
from functools import partial
from typing import IO, Protocol

from workflows.language.data import JsonObject

_CHUNK = 1 << 16


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


Content = bytes | str | Readable | Iterable[bytes]


class Store(Protocol):
    """Its methods raise `ToolError`."""

    def open(self, tenant: str, run: str, file: JsonObject) -> IO[bytes]: ...

    def make(
        self, tenant: str, run: str, name: str, chunks: Iterable[bytes], content_type: str | None
    ) -> JsonObject: ...


installed: list[Store] = []  # the workers' one, which `extensions.py` adds


def chunks(content: Content) -> Iterable[bytes]:
    if isinstance(content, bytes | bytearray | str):
        return [content.encode() if isinstance(content, str) else bytes(content)]
    return iter(partial(content.read, _CHUNK), b"") if hasattr(content, "read") else content
