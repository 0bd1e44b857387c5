"""A pydantic model as the JSON Schema that a person would have written by hand."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from workflows.language import numbers
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Problem


def schema_of(model: type[BaseModel], on_lost_rule: Callable[[str], None] = lambda _: None) -> JsonObject:
    """The model's JSON Schema. `on_lost_rule` is called for each check or change that a schema cannot express."""

    class Generator(_Tidy):
        def generate_inner(self, schema: Any) -> JsonObject:
            if rule := _python_rule(schema):
                on_lost_rule(rule)
            return super().generate_inner(schema)

    schema = model.model_json_schema(schema_generator=Generator, union_format="primitive_type_array")
    definitions = {f"#/$defs/{name}": part for name, part in schema.get("$defs", {}).items()}
    for part in definitions.values():
        if "enum" in part:
            part.pop("title", None)  # always the name of the class
    try:
        inlined: JsonObject = _inline({key: part for key, part in schema.items() if key != "$defs"}, definitions, ())
    except _Recursive:
        return {**definitions.get(schema.pop("$ref", ""), {}), **schema}
    return inlined


class _Tidy(GenerateJsonSchema):
    """A schema generator that leaves out Python's names, so that renaming a class makes no new version."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonObject:
        generated = ("title", schema["cls"].__name__)
        return {key: part for key, part in super().model_schema(schema).items() if (key, part) != generated}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonObject:
        return {key: part for key, part in super().tagged_union_schema(schema).items() if key != "discriminator"}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonObject:
        """Allows a decimal only as a number. Pydantic would also allow text, which expressions cannot compute with."""
        number: JsonObject = super().decimal_schema(schema)["anyOf"][0]
        if (places := schema.get("decimal_places")) is not None:
            number.setdefault("multipleOf", float(f"1e-{places}"))
        if (digits := schema.get("max_digits")) is not None:
            bound = float(f"1e{digits - (places or 0)}")
            number["exclusiveMaximum"] = min(bound, number.get("exclusiveMaximum", bound))
            number["exclusiveMinimum"] = max(-bound, number.get("exclusiveMinimum", -bound))
        return number

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        """A default that is the same at every start: only from empty-container factories, and with sets sorted."""
        factory: Any = schema.get("default_factory")
        value = factory() if factory in (list, dict, set) else super().get_default_value(schema)
        if isinstance(value, Decimal):
            if (double := numbers.as_double(value)) is None:
                raise Invalid(Problem("schema", f"The default {value} has too many digits to be kept exactly."))
            return double
        return sorted(value, key=str) if isinstance(value, set | frozenset) else value


def _python_rule(schema: Any) -> str | None:
    kind, cls = schema["type"], schema.get("cls")
    if kind.startswith("function-"):
        return _users_validator(schema["function"]["function"])
    if kind == "model" and schema.get("post_init") and not _is_pydantics(cls.model_post_init):
        return f"`{cls.__name__}.model_post_init`"
    if kind == "dataclass" and schema.get("post_init"):
        return f"`{cls.__name__}.__post_init__`"
    if kind == "model" and schema.get("custom_init"):
        return f"`{cls.__name__}.__init__`"
    if kind in ("date", "datetime", "time", "timedelta") and schema.keys() & {"now_op", "gt", "ge", "lt", "le"}:
        return f"a limit on a {kind}"
    return None


def _users_validator(function: Any) -> str | None:
    """Names the validator for a message, or returns None if it is one of pydantic's own."""
    function = function.func if isinstance(function, partial) else function
    name = getattr(function, "__qualname__", type(function).__name__)
    if name.startswith("apply_known_metadata."):  # how it wraps the function of a `Predicate`
        return "a predicate"
    return None if _is_pydantics(function) else f"the validator `{name.rpartition('<locals>.')[2]}`"


def _is_pydantics(function: Any) -> bool:
    return (getattr(function, "__module__", None) or "").partition(".")[0] in ("pydantic", "collections")


class _Recursive(Exception):
    pass


def _inline(schema: Json, definitions: JsonObject, within: tuple[str, ...]) -> Json:
    if isinstance(schema, list):
        return [_inline(part, definitions, within) for part in schema]
    if not isinstance(schema, dict):
        return schema
    inlined = {key: _inline(part, definitions, within) for key, part in schema.items()}
    if not isinstance(reference := inlined.get("$ref"), str) or reference not in definitions:
        return inlined
    if reference in within:
        raise _Recursive
    del inlined["$ref"]
    return _inline(definitions[reference], definitions, (*within, reference)) | inlined
