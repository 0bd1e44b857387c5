"""The functions that Stepwell adds to CEL, and those that users register."""

import html
import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from workflows.language import python_data
from workflows.language.data import Json, JsonObject, as_text, type_name
from workflows.language.expressions import dates

NATIVE_ARITIES = {"coalesce": (2, 3, 4, 5), "first": (1,)}
_CEL_NAMES = {"bool", "bytes", "double", "duration", "dyn", "has", "int", "matches", "size", "string", "timestamp"}
_CEL_NAMES |= {"type", "uint"}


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


# Each is given the calendar, and then its arguments.
DATES: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (dates.date_of, dates.days_between, dates.start_of_month, dates.end_of_month)
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "merge": _merge,
    "blank": _blank,
    "escape_html": lambda value: html.escape(as_text(value)),
    "unescaped": lambda value: value,  # it marks a `${ }` that `escaping` leaves alone
}
REGISTERED: dict[str, Callable[..., Any]] = {}  # by users
ARITIES = {"merge": (2,), "blank": (1,), "sum": (1,), "round": (1, 2, 3), "add_time": (2,), **NATIVE_ARITIES}
_RESERVED = _CEL_NAMES | set(ARITIES)
# A user's function of one of these names takes its place.
ARITIES |= {"div": (2,), "split_amount": (2, 3), **dict.fromkeys(DATES, (1,)), "days_between": (2,)}
ARITIES |= {"escape_html": (1,), "unescaped": (1,)}


def register_function(name: str, function: Callable[..., Any]) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in _RESERVED:
        raise ValueError(f"`{name}` cannot name an expression function: use an identifier that is not built in.")
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in parameters):
        raise ValueError(f"The expression function `{name}` may have only positional parameters.")
    required = sum(each.default is each.empty for each in parameters)
    REGISTERED[name], ARITIES[name] = _with_built_arguments(function), tuple(range(required, len(parameters) + 1))


def _with_built_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    @cache  # on first use, when its module has defined every name
    def kind(place: int) -> Any:
        try:
            written = python_data.annotation(function, place)
        except NameError:  # imported only for a type checker, so the function cannot be using it
            return Any
        return Any if python_data.is_json(written) else written

    return lambda *given: function(*(python_data.as_annotated(each, kind(at)) for at, each in enumerate(given)))
