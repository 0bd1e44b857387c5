"""Between JSON data and the values of users' Python code: decimals, pydantic models, dataclasses."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from types import SimpleNamespace, UnionType
from typing import Any, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, TypeAdapter, ValidationError, with_config
from pydantic_core import PydanticSerializationError, to_jsonable_python
from typing_extensions import TypedDict, is_typeddict

from workflows.language import data, limits, numbers
from workflows.language.data import Json
from workflows.language.problems import Invalid, Path, Problem, printable

_MOST_PROBLEMS = 100
_BASES: dict[type, Callable[[Any], Json]] = {bool: bool, str: str.__str__, int: int.__int__, float: float.__float__}
_LONG_NUMBER = re.compile(rb"(?:[0-9]{16}|[0-9]e\+?[0-9]{2,3})(?:[.,\]}]|$)")


def as_json(value: object, path: Path = ()) -> Json:
    """The value as data that passed `check`."""
    try:
        data.check(value, path)
    except Invalid:
        value = _converted(value, 0, in_model=False)
        data.check(value, path)
    return value


def number(value: Decimal) -> float | Decimal:
    """A decimal as a JSON number. One that cannot be kept exactly is left for `check` to refuse."""
    double = numbers.as_double(value)
    if value.is_finite() and value.copy_abs() < 2**63 and value == int(value):
        return int(value) if double is None or int(value.as_tuple().exponent) >= 0 else double
    return value if double is None else double


def _converted(value: Any, depth: int, *, in_model: bool) -> Json:
    """Converts models, dataclasses and decimals. Within a model, pydantic also converts dates, ids and sets."""
    if depth > limits.JSON_DEPTH.value:
        raise Invalid(Problem("too_deep", f"The JSON is nested deeper than {limits.JSON_DEPTH}."))
    if isinstance(value, Decimal):
        return number(value)
    if isinstance(value, BaseModel):
        try:
            fields = value.model_dump(by_alias=True)
        except Exception as error:  # its own serializers may raise anything
            message = f"A {type(value).__name__} could not be written as JSON: {printable(str(error), 300)}"
            raise Invalid(Problem("unsupported_value", message)) from None
        return _converted(fields, depth, in_model=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value, in_model = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, True
    if isinstance(value, dict):
        keys = to_jsonable_python(dict.fromkeys(value), serialize_unknown=True) if in_model else value
        return {
            _base(key): _converted(item, depth + 1, in_model=in_model)
            for key, item in zip(keys, value.values(), strict=True)
        }
    if isinstance(value, (list, tuple, set, frozenset) if in_model else list):
        return [_converted(item, depth + 1, in_model=in_model) for item in value]
    try:
        return _base(to_jsonable_python(value) if in_model else value)
    except (PydanticSerializationError, UnicodeError):
        return value


def _base(value: Any) -> Any:
    """A subclass of text or of a number, such as `numpy.float64`, as its base type."""
    for kind, exact in _BASES.items():
        if isinstance(value, kind):
            return exact(value)
    return value


def annotation(function: Callable[..., Any], place: int) -> Any:
    """The annotation of one parameter. The others are not resolved: they may name what only a checker imports."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return Any
    if place >= len(parameters) or (written := parameters[place].annotation) is inspect.Parameter.empty:
        return Any
    inner = inspect.unwrap(function.func if isinstance(function, partial) else function)
    names = getattr(inner, "__globals__", None) or getattr(inspect.getmodule(inner), "__dict__", {})
    return get_type_hints(SimpleNamespace(__annotations__={"it": written}), names, include_extras=True)["it"]


def is_json(kind: Any) -> bool:
    """Whether the annotation describes data as JSON has it, with nothing to build."""
    built = kind is Decimal or is_typeddict(kind) or dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields")
    return not built and all(map(is_json, get_args(kind)))


def as_annotated(value: Json, kind: Any, path: Path = ()) -> Any:
    """Checks the data as pydantic checks JSON, and gives the model, `Decimal` or whatever else is asked for."""
    if kind is Any or (kind is dict and isinstance(value, dict)):
        return value
    try:
        built = _adapter(kind).validate_json(text := data.encode(value))
    except ValidationError as error:
        problems = (
            Problem(each["type"], printable(each["msg"], 300).rstrip(".") + ".", (*path, *each["loc"]))
            for each in error.errors(include_url=False)[:_MOST_PROBLEMS]
        )
        raise Invalid(*problems) from None
    if _LONG_NUMBER.search(text):
        _check_unchanged(value, _adapter(kind).dump_python(built, by_alias=True, warnings=False), path)
    return built


def _check_unchanged(given: Json, built: Any, path: Path) -> None:
    """Refuses a long number whose last digits pydantic changed in converting between `int` and `float`."""
    if isinstance(given, dict) and isinstance(built, dict):
        for key in (key for key in given if key in built):
            _check_unchanged(given[key], built[key], (*path, key))
    elif isinstance(given, list) and isinstance(built, list | tuple):
        for at, pair in enumerate(zip(given, built, strict=False)):
            _check_unchanged(*pair, (*path, at))
    elif {type(given), type(built)} == {int, float}:
        converted = type(built)(given) == built  # and not replaced by a validator
        if converted and numbers.exact(given) != numbers.exact(built):
            message = f"The number has too many digits to be kept exactly as `{type(built).__name__}`. Use `Decimal`."
            raise Invalid(Problem("too_many_digits", message, path))


@lru_cache(maxsize=1_000)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(_open_dictionaries(kind, ()))


def _open_dictionaries(kind: Any, within: tuple[Any, ...]) -> Any:
    """Rebuilds each `TypedDict`, since pydantic drops undeclared keys, and refuses Python 3.11's own class."""
    if kind in within:
        return dict
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        fields = {name: _open_dictionaries(hint, (*within, kind)) for name, hint in hints.items()}
        optional = {
            name: NotRequired[fields[name]]
            for name in kind.__optional_keys__
            if get_origin(hints[name]) is not Required
        }
        rebuilt = TypedDict(kind.__name__, fields | optional)  # type: ignore[misc]
        return with_config(**{"extra": "allow", **getattr(kind, "__pydantic_config__", {})})(rebuilt)
    inner = tuple(_open_dictionaries(each, within) for each in get_args(kind))
    if inner == get_args(kind):
        return kind
    origin = Union if get_origin(kind) is UnionType else get_origin(kind)
    return origin[inner if len(inner) > 1 else inner[0]]
