"""`format: file` in a JSON Schema, with its limits `accept` and `maxSize`."""

import copy
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ByteSize, TypeAdapter

from workflows.language import files, schema_parts
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Path, Problem, printable

KEYWORDS = ("accept", "maxSize")
CHECK = "stepwell:file"  # JSON Schema applies `format` only to text, so the validator gets a keyword of ours

_PATTERN = re.compile(r"[a-z0-9-]+/(\*|[a-z0-9][a-z0-9.+_-]*)", re.IGNORECASE)
_UNITS = ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"))


@dataclass(frozen=True)
class Limits:
    accept: tuple[str, ...] = ()  # without any, every type is
    max_size: int | None = None

    @classmethod
    def of(cls, rules: JsonObject) -> "Limits":
        return cls(tuple(str(each).lower() for each in _listed(rules.get("accept", []))), _bytes(rules.get("maxSize")))

    def accepts(self, kind: str) -> bool:
        return not self.accept or kind in self.accept or f"{kind.partition('/')[0]}/*" in self.accept

    def fault(self, file: JsonObject) -> str | None:
        name, kind, size = printable(str(file["name"]), 255), str(file["content_type"]), file["size"]
        if not self.accepts(kind):
            return f"{name} is of the type {printable(kind, 255)}, and must be {' or '.join(self.accept)}"
        if self.max_size and not (isinstance(size, int | float) and size <= self.max_size):
            return f"{name} is larger than {size_text(self.max_size)}"
        return None


class Check:
    """The validator's side of the keyword `CHECK`."""

    def __init__(self, parent_schema: JsonObject, value: Json, schema_path: list[str | int]) -> None:
        self._limits, self._may_be_null = Limits.of(parent_schema), "null" in _listed(parent_schema.get("type"))

    def validate(self, instance: Json) -> None:
        if instance is None and self._may_be_null:
            return
        if not files.is_file(instance):
            raise ValueError(f"It must be a file, as `POST /files` gives it: {{{', '.join(files.KEYS)}}}")
        if fault := self._limits.fault(instance):
            raise ValueError(fault)


def applies(rules: JsonObject) -> bool:
    """Versions from before files existed may have this format on text, where it means nothing."""
    return rules.get("format") == "file" and "object" in _listed(rules.get("type", "object"))


def with_checks(document: JsonObject) -> JsonObject:
    for _, part in schema_parts.parts(marked := copy.deepcopy(document)):
        if applies(part):
            part[CHECK] = True
    return marked


def mistakes(part: JsonObject, path: Path) -> Iterator[Problem]:
    """What is wrong with a part of a schema that has `format: file`."""
    if not applies(part):
        yield Problem("schema", "A file is an object. Write `type: object`, or leave `type` out.", (*path, "type"))
    if not all(isinstance(each, str) and _PATTERN.fullmatch(each) for each in _listed(part.get("accept", []))):
        yield Problem("schema", "It takes media types, like `[image/*, application/pdf]`.", (*path, "accept"))
    if "maxSize" in part and not _bytes(part["maxSize"]):
        yield Problem("schema", "It takes a number of bytes, or a size like `5 MB`.", (*path, "maxSize"))
    for keyword in part.keys() & {"contentMediaType", "maxLength", "maximum", "maxBytes", "max_size", "accepts"}:
        message = "This does not limit a file. Limit its type with `accept`, and its size with `maxSize`."
        yield Problem("schema", message, (*path, keyword))


def size_text(size: int) -> str:
    unit, name = next((each for each in _UNITS if size >= each[0]), (1, "B"))
    return f"{size * 10 // unit / 10:g} {name}"  # rounded down, so that a file of the size shown fits


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _bytes(size: Json) -> int | None:
    with suppress(ValueError, OverflowError):
        if type(size) is int or (isinstance(size, str) and re.fullmatch(r"[0-9.]{1,20} ?[A-Za-z]{0,3}", size)):
            return int(TypeAdapter(ByteSize).validate_python(size))
    return None
