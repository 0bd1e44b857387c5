"""Request bodies that hold files. They are sent in pieces, and can be sent again."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

from urllib3.fields import RequestField

from workflows.language import data, files
from workflows.language.data import Json, JsonObject

Open = Callable[[JsonObject], IO[bytes]]
_PIECE = 1 << 16


@dataclass(frozen=True)
class Streamed:
    type: str
    parts: list[bytes | JsonObject]  # bytes as they are, and files
    _opened: dict[str, IO[bytes]]

    @classmethod
    def of(cls, kind: str, parts: list[bytes | JsonObject], open_file: Open) -> "Streamed":
        return cls(kind, parts, {part["file"]: open_file(part) for part in parts if isinstance(part, dict)})

    @property
    def headers(self) -> dict[str, str]:
        size = sum(len(part) if isinstance(part, bytes) else int(part["size"]) for part in self.parts)
        return {"Content-Type": self.type, "Content-Length": str(size)}

    def __iter__(self) -> Iterator[bytes]:
        for part in self.parts:
            if isinstance(part, bytes):
                yield part
            else:
                (file := self._opened[part["file"]]).seek(0)
                yield from iter(partial(file.read, _PIECE), b"")


def multipart(fields: JsonObject, open_file: Open) -> Streamed:
    """As in a form, a list repeats its name, and null leaves it out. Every attempt sends the same bytes."""
    boundary = hashlib.sha256(data.encode(fields)).hexdigest()[:48]  # no content can hold its own digest
    parts: list[bytes | JsonObject] = []
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                content = item if files.is_file(item) else data.as_text(data.for_service(item)).encode()
                parts += [f"--{boundary}\r\n{_headers(name, item)}".encode(), content, b"\r\n"]
    return Streamed.of(f"multipart/form-data; boundary={boundary}", [*parts, f"--{boundary}--\r\n".encode()], open_file)


def _headers(name: str, item: Json) -> str:
    filename, kind = None, "application/json" if isinstance(item, dict | list) else None
    if files.is_file(item):
        filename, kind = str(item["name"]), str(item["content_type"])
    field = RequestField(name, b"", filename)
    field.make_multipart(content_type=kind)
    return field.render_headers()
