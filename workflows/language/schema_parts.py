"""Finds the subschemas of a JSON Schema, as opposed to its names and data."""

from collections.abc import Iterator

from workflows.language.data import Json, JsonObject
from workflows.language.problems import Path

SCHEMA_FIELDS = ("input_schema", "output_schema", "form", "parameters", "schema")  # the fields that hold a schema
BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
DIRECT = (
    "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains",
    "unevaluatedItems", "additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema",
)  # fmt: skip


def has_default(schema: Json) -> bool:
    return isinstance(schema, dict) and "default" in schema


def parts(schema: Json, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """The schema itself, and then all within it. References are not followed."""
    if isinstance(schema, list):
        for place, inner in enumerate(schema):
            yield from parts(inner, (*path, place))
    elif isinstance(schema, dict):
        yield path, schema
        for keyword, value in schema.items():
            if keyword in DIRECT:
                yield from parts(value, (*path, keyword))
            elif keyword in BY_NAME and isinstance(value, dict):
                for name, inner in value.items():
                    yield from parts(inner, (*path, keyword, name))
