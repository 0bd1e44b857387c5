"""From a definition's text to data, remembering where each part stood."""

import codecs
import re

from workflows.language import limits
from workflows.language.problems import Invalid, Problem
from workflows.language.reading.json_text import read_json
from workflows.language.reading.source import Source
from workflows.language.reading.yaml_text import read_yaml

__all__ = ["Source", "decode", "read"]

_BYTE_ORDER_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def _check_size(raw: bytes) -> None:
    if len(raw) > limits.DEFINITION_BYTES.value:
        raise Invalid(Problem("schema", f"The definition is larger than {limits.DEFINITION_BYTES}.", (), 1, 1))


def decode(raw: bytes) -> str:
    """A file's text, however its editor saved it."""
    _check_size(raw)
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if raw.startswith(mark)), "utf-8-sig")
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        message = f"The byte 0x{error.object[error.start]:02X} is not valid here. Save the file as UTF-8."
        line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
        raise Invalid(Problem("syntax", message, (), line, column)) from None


def read(text: str) -> Source:
    """Raises `Invalid` if the text cannot be read at all. Lesser faults are in the source's `problems`."""
    _check_size(text.encode(errors="replace"))
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if not re.match(r'\s*\{\s*"', text):
        return read_yaml(text)
    try:
        return read_json(text)
    except Invalid as not_json:
        try:
            return read_yaml(text)  # YAML's flow style looks like JSON, and allows more
        except Invalid:
            raise not_json from None
