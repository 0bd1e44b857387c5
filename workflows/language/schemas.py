"""Users' JSON Schemas: checking the schema itself, and preparing and checking data with it."""

import copy
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

import jsonschema_rs

from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Path, Problem, printable

_MOST_PROBLEMS = 100


class Schema:
    def __init__(self, document: JsonObject) -> None:
        self.document = document
        try:
            # Offline, or a `$ref` is fetched. Linear-time patterns, or one can stall a worker.
            self._validator = jsonschema_rs.Draft202012Validator(
                document, offline=True, validate_formats=True, pattern_options=jsonschema_rs.RegexOptions()
            )
        except jsonschema_rs.ValidationError as error:
            message = f"This is not a valid JSON Schema: {printable(error.message, 300)}."
            raise Invalid(Problem("schema", message, tuple(error.instance_path))) from None

    def problems(self, value: Json, path: Path = ()) -> list[Problem]:
        return [_problem(error, path) for error in islice(self._validator.iter_errors(value), _MOST_PROBLEMS)]

    def accept(self, value: Json, path: Path = ()) -> Json:
        """The value with its defaults filled in and its numbers typed, if it then fits."""
        value = self._prepare(value, [self.document], frozenset())
        if problems := self.problems(value, path):
            raise Invalid(*problems)
        return value

    def _prepare(self, value: Json, schemas: list[Json], filled: frozenset[int]) -> Json:
        parts = [part for schema in schemas for part in self._parts(schema, value, set())]
        if not parts:
            return value
        if isinstance(value, dict):
            return self._prepare_object(value, parts, filled)
        if isinstance(value, list):
            return [self._prepare(item, _item_schemas(parts, index), filled) for index, item in enumerate(value)]
        types = {name for part in parts for name in _types(part)}
        if type(value) is int and "number" in types and "integer" not in types:
            return float(value)
        if type(value) is float and "integer" in types and "number" not in types:
            return int(value) if value.is_integer() and abs(value) < 2**63 else value
        return value

    def _prepare_object(self, value: JsonObject, parts: list[JsonObject], filled: frozenset[int]) -> JsonObject:
        prepared = {key: self._prepare(item, _property_schemas(parts, key), filled) for key, item in value.items()}
        for key in [key for part in parts for key in part.get("properties", {}) if key not in value]:
            schemas = _property_schemas(parts, key)
            described = (part for schema in schemas for part in self._parts(schema, None, set()))
            holder = next((part for part in described if "default" in part), None)
            if holder and id(holder) not in filled:  # a recursive schema's default would never end
                prepared[key] = self._prepare(copy.deepcopy(holder["default"]), schemas, filled | {id(holder)})
        return prepared

    def _parts(self, schema: Json, value: Json, seen: set[int]) -> Iterator[JsonObject]:
        """The schema, and those that it applies to the same value."""
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        options = [option for key in ("anyOf", "oneOf") for option in schema.get(key, []) if _types(option) != ["null"]]
        if isinstance(value, dict) and len(options) > 1:
            options = []  # which alternative's defaults apply cannot be known before they are filled in
        for part in (self.resolve(schema.get("$ref", "")), *schema.get("allOf", []), *options):
            yield from self._parts(part, value, seen)

    def resolve(self, reference: str) -> Json:
        """What a `#/...` reference points at, or None."""
        if not reference.startswith("#/") and reference != "#":
            return None
        target: Json = self.document
        for part in unquote(reference).split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(key) if isinstance(target, dict) else None
        return target


def _types(schema: Json) -> list[str]:
    names = schema.get("type", []) if isinstance(schema, dict) else []
    return [names] if isinstance(names, str) else list(names)


def _property_schemas(parts: list[JsonObject], key: str) -> list[Json]:
    return [part.get("properties", {}).get(key, part.get("additionalProperties")) for part in parts]


def _item_schemas(parts: list[JsonObject], index: int) -> list[Json]:
    return [
        part["prefixItems"][index] if index < len(part.get("prefixItems", [])) else part.get("items") for part in parts
    ]


def _problem(error: jsonschema_rs.ValidationError, path: Path) -> Problem:
    path = (*path, *error.instance_path)
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return Problem("required", "This field is required.", (*path, error.kind.property))
    return Problem(error.kind.name, printable(error.message, 300) + ".", path)
