"""JSON data as Stepwell keeps it: what may enter, and how it is written as text."""

import json
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, TypeAlias

import msgspec

from workflows.language import limits, numbers
from workflows.language.numbers import INT64
from workflows.language.problems import Invalid, Path, Problem

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

encode = msgspec.json.encode

_TEXT_OR_EXPONENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|([0-9.]++e[-+]?[0-9]+)|[0-9.]+')
_SCALARS = frozenset((str, int, float, bool))  # of their subclasses, `encode` takes only enums
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse(text: bytes | str, number: Callable[[str], object] = numbers.read) -> Json:
    """JSON text as data that passed `check`."""
    try:
        value = json.loads(text, parse_int=parse_integer, parse_float=number)
    except RecursionError:
        raise Invalid(Problem("too_deep", f"The JSON is nested deeper than {limits.JSON_DEPTH}.")) from None
    except ValueError as error:
        raise Invalid(Problem("malformed", f"This is not JSON: {error}.")) from None
    check(value)
    return value


def parse_integer(digits: str) -> int:
    """Parses an integer, cutting a huge one to forty digits, which is enough for `check` to refuse it by path."""
    return int(digits[:40])


def check(value: Json, path: Path = (), depth: int = 0) -> None:
    """Refuses what PostgreSQL, CEL or JSON cannot hold exactly, and names its path."""
    if not isinstance(value, dict | list):
        if fault := scalar_fault(value):
            raise Invalid(Problem("unsupported_value", fault, path))
        return
    if depth >= limits.JSON_DEPTH.value:
        raise Invalid(Problem("too_deep", f"The JSON is nested deeper than {limits.JSON_DEPTH}.", path))
    if isinstance(value, list):
        for index, item in enumerate(value):
            if type(item) is not int or item not in INT64:
                check(item, (*path, index), depth + 1)
        return
    for key, item in value.items():
        if fault := scalar_fault(key) if isinstance(key, str) else f"The key {key!r} is not text.":
            raise Invalid(Problem("unsupported_value", fault, (*path, str(key))))
        check(item, (*path, key), depth + 1)


def scalar_fault(value: object) -> str | None:
    if type(value) not in _SCALARS and isinstance(value, str | int | float) and not isinstance(value, Enum):
        return f"A {type(value).__name__} is not JSON data."
    if isinstance(value, str):
        found = _UNSTORABLE.search(value)
        return found and f"Text cannot hold {'a NUL character' if found[0] == chr(0) else 'a lone surrogate'}."
    if isinstance(value, float):
        return None if math.isfinite(value) else "NaN and infinities are not JSON numbers."
    if isinstance(value, int):
        return None if int(value) in INT64 else "The integer does not fit in 64 bits. Send it as text."
    if isinstance(value, Decimal) and numbers.as_double(value) is None:
        return numbers.TOO_MANY_DIGITS if value.is_finite() else "NaN and infinities are not JSON numbers."
    return None if value is None else f"A {type(value).__name__} is not JSON data."


def check_size(value: Json, what: str, path: Path = ()) -> bytes:
    """Refuses a value over the size limit, and otherwise returns it encoded as JSON."""
    if len(text := encode(value)) > limits.DATA_BYTES.value:
        raise Invalid(Problem("too_large", f"{what} is larger than {limits.DATA_BYTES}.", path))
    return text


def for_service(value: Json) -> Json:
    """The value with whole doubles as integers, because many services refuse `5.0` for an integer."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, list):
        return [for_service(item) for item in value]
    if isinstance(value, dict):
        return {key: for_service(item) for key, item in value.items()}
    return value


def as_text(value: Json) -> str:
    """A value as it is put into a longer text."""
    if isinstance(value, str):
        return value
    return json_text(for_service(value) if isinstance(value, float) else value)


def json_text(value: Json, indent: int | None = None) -> str:
    return without_exponents(json.dumps(value, ensure_ascii=False, indent=indent))


def without_exponents(text: str) -> str:
    """JSON text for people, who write 0.0000001 and not 1e-07."""
    if not re.search("[0-9]e[-+0-9]", text):
        return text
    return _TEXT_OR_EXPONENT.sub(lambda found: numbers.text(float(found[1])) if found[1] else found[0], text)


def timestamp_text(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def type_name(value: Json) -> str:
    names = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "null"}
    names |= {datetime: "a timestamp", timedelta: "a duration", bytearray: "bytes"}
    return names.get(type(value), "a number")
