"""Users' JSON Schemas: checking the schema itself, and preparing and checking data with it."""

import copy
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

import jsonschema_rs

from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Path, Problem, did_you_mean, printable

_MOST_PROBLEMS = 100
_DEEPEST, _LARGEST = 128, 500_000
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


class Schema:
    def __init__(self, document: JsonObject) -> None:
        self.document = document
        self._written_out_size(document, {}, 0)
        try:
            # Offline, or a `$ref` is fetched. Linear-time patterns, or one can stall a worker.
            self._validator = jsonschema_rs.Draft202012Validator(
                document, offline=True, validate_formats=True, pattern_options=jsonschema_rs.RegexOptions()
            )
        except jsonschema_rs.ValidationError as error:
            message = f"This is not a valid JSON Schema: {_fault(error)}"
            raise Invalid(Problem("schema", message, tuple(error.instance_path))) from None

    def problems(self, value: Json, path: Path = ()) -> list[Problem]:
        return [_problem(error, path) for error in islice(self._validator.iter_errors(value), _MOST_PROBLEMS)]

    def accept(self, value: Json, path: Path = ()) -> Json:
        """The value with its defaults filled in and its numbers typed, if it then fits."""
        value = self._typed(self._filled(value, [self.document], frozenset()), [self.document])
        if problems := self.problems(value, path):
            raise Invalid(*problems)
        return value

    def _written_out_size(self, part: Json, known: dict[int, int], depth: int) -> int:
        """A few references can stand for a schema so deep or large that checking data with it would never end."""
        if not isinstance(part, dict | list):
            return 0
        if id(part) not in known:
            known[id(part)] = 1  # what a recursive reference counts for
            inner = list(part.values()) if isinstance(part, dict) else part
            if isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
                inner.append(self.resolve(reference))
            if depth < _DEEPEST:
                known[id(part)] += sum([self._written_out_size(each, known, depth + 1) for each in inner])
            if depth == _DEEPEST or known[id(part)] > _LARGEST:
                bounds = f"over {_DEEPEST} levels or {_LARGEST:,} parts"
                raise Invalid(Problem("schema", f"With its references written out, this schema has {bounds}."))
        return known[id(part)]

    def _filled(self, value: Json, schemas: list[Json], above: frozenset[int]) -> Json:
        if not isinstance(value, dict | list) or not (parts := self._parts(schemas, _certain)):
            return value
        if isinstance(value, list):
            return [self._filled(item, _item_schemas(parts, index), above) for index, item in enumerate(value)]
        filled = {key: self._filled(item, _property_schemas(parts, key), above) for key, item in value.items()}
        for key in [key for part in parts for key in part.get("properties", {}) if key not in value]:
            inner = _property_schemas(parts, key)
            holder = next((part for part in self._parts(inner, _certain) if "default" in part), None)
            if holder and id(holder) not in above:  # a recursive schema's default would never end
                filled[key] = self._filled(copy.deepcopy(holder["default"]), inner, above | {id(holder)})
        return filled

    def _typed(self, value: Json, schemas: list[Json]) -> Json:
        if isinstance(value, str | bool | None) or not (parts := self._parts(schemas, _possible)):
            return value
        if isinstance(value, dict):
            return {key: self._typed(item, _property_schemas(parts, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._typed(item, _item_schemas(parts, index)) for index, item in enumerate(value)]
        types = {name for part in parts for name in _types(part)}
        if type(value) is int and "number" in types and "integer" not in types:
            return float(value)
        if type(value) is float and "integer" in types and "number" not in types:
            return int(value) if value.is_integer() and abs(value) < 2**63 else value
        return value

    def _parts(self, schemas: list[Json], applied: Callable[[JsonObject], list[Json]]) -> list[JsonObject]:
        """The schemas, and those that they apply to the same value, nearest first."""
        parts: dict[int, JsonObject] = {}
        queue = list(schemas)
        for schema in queue:
            if isinstance(schema, dict) and id(schema) not in parts:
                parts[id(schema)] = schema
                queue += [self.resolve(schema.get("$ref", "")), *applied(schema)]
        return list(parts.values())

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


def _certain(schema: JsonObject) -> list[Json]:
    """Which of several alternatives' defaults apply cannot be known before they are filled in."""
    options = [option for option in _alternatives(schema) if _types(option) != ["null"]]
    return [*schema.get("allOf", []), *(options if len(options) == 1 else [])]


def _possible(schema: JsonObject) -> list[Json]:
    conditional = [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
    return [*schema.get("allOf", []), *_alternatives(schema), *conditional]


def _alternatives(schema: JsonObject) -> list[Json]:
    return [*schema.get("anyOf", []), *schema.get("oneOf", [])]


def _types(schema: Json) -> list[str]:
    names = schema.get("type", []) if isinstance(schema, dict) else []
    return [names] if isinstance(names, str) else list(names)


def _property_schemas(parts: list[JsonObject], key: str) -> list[Json]:
    found = []
    for part in parts:
        own = [part["properties"][key]] if key in part.get("properties", {}) else []
        own += [
            schema for pattern, schema in part.get("patternProperties", {}).items() if _matcher(pattern).is_valid(key)
        ]
        found += own or [part.get("additionalProperties")]
    return found


@lru_cache(maxsize=1_000)
def _matcher(pattern: str) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions())


def _item_schemas(parts: list[JsonObject], index: int) -> list[Json]:
    return [
        part["prefixItems"][index] if index < len(part.get("prefixItems", [])) else part.get("items") for part in parts
    ]


def _fault(error: jsonschema_rs.ValidationError) -> str:
    if error.instance_path[-1:] == ["type"] and isinstance(error.instance, str):
        hint = did_you_mean(error.instance, _TYPES) or f" The types are: {', '.join(_TYPES)}."
        return f"there is no type `{printable(error.instance, 80)}`.{hint}"
    hint = " A pattern cannot look around, refer back, or be huge." if error.message.endswith('"regex"') else ""
    return f"{printable(error.message, 300)}.{hint}"


def _problem(error: jsonschema_rs.ValidationError, path: Path) -> Problem:
    path = (*path, *error.instance_path)
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return Problem("required", "This field is required.", (*path, error.kind.property))
    return Problem(error.kind.name, printable(error.message, 300) + ".", path)
