"""The functions that Stepwell adds to CEL, and those that users register."""

import inspect
import math
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from workflows.language.data import Json, JsonObject, type_name
from workflows.language.expressions.rewrite import NATIVE_ARITIES

_CEL_NAMES = {"bool", "bytes", "double", "duration", "dyn", "has", "int", "matches", "size", "string", "timestamp"}
_CEL_NAMES |= {"type", "uint", "add_time", *NATIVE_ARITIES}


def _merge(base: JsonObject, over: JsonObject) -> JsonObject:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        raise TypeError(f"it takes two objects, not {type_name(base)} and {type_name(over)}")
    deeper = {
        key: _merge(base[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | over | deeper


def _blank(value: Json) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | dict) and not value)


def _sum(numbers: list[float]) -> float:
    if not isinstance(numbers, list) or any(type(number) not in (int, float) for number in numbers):
        raise TypeError("it takes a list of numbers")
    return sum(numbers) if all(isinstance(number, int) for number in numbers) else math.fsum(numbers)


def _round(number: float, places: int = 0) -> float:
    if type(number) not in (int, float) or not math.isfinite(number) or places not in range(-18, 19):
        raise TypeError("it takes a number, and a whole number of places between -18 and 18")
    rounded = Decimal(repr(number)).quantize(Decimal(1).scaleb(-int(places)), ROUND_HALF_UP, Context(prec=400))
    return int(rounded) if isinstance(number, int) else float(rounded) + 0.0  # adding zero turns -0.0 into 0.0


FUNCTIONS: dict[str, Callable[..., Any]] = {"merge": _merge, "blank": _blank, "sum": _sum, "round": _round}
ARITIES = {"merge": (2,), "blank": (1,), "sum": (1,), "round": (1, 2), "add_time": (2,), **NATIVE_ARITIES}
_BUILT_IN = _CEL_NAMES | set(FUNCTIONS)


def register_function(name: str, function: Callable[..., Any]) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in _BUILT_IN:
        raise ValueError(f"`{name}` cannot name an expression function: use an identifier that is not built in.")
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in parameters):
        raise ValueError(f"The expression function `{name}` may have only positional parameters.")
    required = sum(each.default is each.empty for each in parameters)
    FUNCTIONS[name], ARITIES[name] = function, tuple(range(required, len(parameters) + 1))
