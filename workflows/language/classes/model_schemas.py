"""A pydantic model as the JSON Schema that a person would have written by hand."""

from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from workflows.language.data import Json, JsonObject


def schema_of(model: type[BaseModel]) -> JsonObject:
    schema = model.model_json_schema(schema_generator=_Tidy, union_format="primitive_type_array")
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
    """Leaves out what comes from Python's names, so that renaming a class makes no new version."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonObject:
        generated = ("title", schema["cls"].__name__)
        return {key: part for key, part in super().model_schema(schema).items() if (key, part) != generated}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonObject:
        return {key: part for key, part in super().tagged_union_schema(schema).items() if key != "discriminator"}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonObject:
        """Expressions have no decimals, and could not compute with the text that pydantic would also allow."""
        number: JsonObject = super().decimal_schema(schema)["anyOf"][0]
        return number

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        """Other factories, and the order of a set, could differ at every start."""
        factory: Any = schema.get("default_factory")
        value = factory() if factory in (list, dict, set) else super().get_default_value(schema)
        if isinstance(value, Decimal):
            return float(value)
        return sorted(value, key=str) if isinstance(value, set | frozenset) else value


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
