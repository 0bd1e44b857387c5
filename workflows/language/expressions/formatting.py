"""Numbers to text and back, and their order. The runtime would go by a double's binary value."""

import math
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from workflows.language import data, numbers
from workflows.language.durations import duration_text
from workflows.language.problems import printable

_CLAUSE = re.compile(r"%(?:\.([0-9]+))?(.)", re.DOTALL)
_MOST_PLACES = 1_000  # as the runtime has it
_WIDE = Context(prec=1_400, rounding=ROUND_HALF_UP)


def to_double(value: int | str) -> float:
    try:
        double = float(value)
        written = Decimal(value)
    except (ValueError, ArithmeticError):
        raise ValueError("cannot convert string to double") from None
    if written.is_finite() and numbers.as_double(written) is None:
        raise ValueError(f"`{printable(str(value), 40)}` has too many digits to be kept exactly as a double")
    return double


def ranks(keys: list[Any]) -> list[int]:
    """Integers in the same order as the numbers."""
    if any(type(key) not in (int, float) or not math.isfinite(key) for key in keys):
        raise ValueError("sort(): list elements must have the same type")
    exact = [numbers.exact(key) if abs(key) >= 2**53 else key for key in keys]
    places = {key: place for place, key in enumerate(sorted(set(exact)))}
    return [places[key] for key in exact]


def prepare_format(template: Any, values: Any) -> list[Any]:
    """The operands of `format`, with each number already written out for a `%s`."""
    if not (isinstance(template, str) and isinstance(values, list)):
        raise ValueError("format() takes a text and a list")
    given, places = list(values), iter(range(len(values)))

    def clause(found: re.Match[str]) -> str:
        if found[0] == "%%" or (at := next(places, None)) is None:
            return found[0]
        value, precision, verb = given[at], int((found[1] or "6")[:9]), found[2]
        if type(value) not in (int, float) or not math.isfinite(value) or precision > _MOST_PLACES:
            return found[0]
        if verb in "sdfe":
            given[at] = _written(value, precision, verb)
            return "%s"
        given[at] = data.for_service(value)
        return found[0]

    return [_CLAUSE.sub(clause, template), _shown(given)]


def _written(number: float, places: int, verb: str) -> str:
    if verb in "sd":
        return data.as_text(number)
    exact = numbers.exact(number)
    if verb == "f":
        return f"{exact.quantize(Decimal(1).scaleb(-places), context=_WIDE):zf}"
    rounded = Context(prec=places + 1, rounding=ROUND_HALF_UP).plus(exact)
    exponent = rounded.adjusted() if rounded else 0
    return f"{rounded.scaleb(-exponent, _WIDE):.{places}f}e{exponent:+03}"


def _shown(value: Any) -> Any:
    """Returns a value as `%s` shows it. Times become text here, since they cannot go back into the runtime."""
    if isinstance(value, list):
        return [_shown(item) for item in value]
    if isinstance(value, dict):
        return {key: _shown(item) for key, item in value.items()}
    if isinstance(value, datetime):
        return re.sub(r"(\.[0-9]*?)0+Z", r"\1Z", data.timestamp_text(value))
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, bytearray):
        return bytes(value)
    return data.as_text(value) if isinstance(value, float) and math.isfinite(value) else value
