"""Prepares data for its schema: fills in the defaults, and gives numbers the type that the schema names."""

import copy
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

import jsonschema_rs

from workflows.language import cost, numbers
from workflows.language.cost import Meter, TooCostly
from workflows.language.data import Json, JsonObject

_PART, _MATCH = 24, 400  # the cost of looking at one part of a schema for one value, and of trying one pattern
_DEEPEST = 128

_Applied = Callable[[JsonObject], list[Json]]


class Filling:
    def __init__(self, resolve: Callable[[str], Json], per_byte: Callable[[str], int], meter: Meter) -> None:
        self._resolve, self._per_byte, self._meter = resolve, per_byte, meter
        self.added = False  # any default
        self.has_inexact = False  # an integer that had to become a double, and could not
        self._known: dict[tuple[object, ...], list[JsonObject]] = {}

    def filled(self, value: Json, schemas: list[Json], above: frozenset[int] = frozenset(), depth: int = 0) -> Json:
        if not isinstance(value, dict | list) or not (parts := self._parts(schemas, _certain)):
            return value
        if depth > _DEEPEST:
            raise TooCostly
        if isinstance(value, list):
            return self._each(value, parts, lambda item, inner: self.filled(item, inner, above, depth + 1))
        filled = {key: self.filled(item, self._for_key(parts, key), above, depth + 1) for key, item in value.items()}
        for key in [key for part in parts for key in _member(part, "properties", dict) if key not in value]:
            inner = self._for_key(parts, key)
            holder = next((part for part in self._parts(inner, _certain) if "default" in part), None)
            if holder and id(holder) not in above:  # a recursive schema's default would never end
                self.added = True
                self._meter.spend(_MATCH + 4 * cost.weight({key: holder["default"]}))
                filled[key] = self.filled(copy.deepcopy(holder["default"]), inner, above | {id(holder)}, depth + 1)
        return filled

    def typed(self, value: Json, schemas: list[Json]) -> Json:
        if isinstance(value, str | bool | None) or not (parts := self._parts(schemas, _possible)):
            return value
        if isinstance(value, dict):
            return {key: self.typed(item, self._for_key(parts, key)) for key, item in value.items()}
        if isinstance(value, list):
            return self._each(value, parts, self.typed)
        types = {name for part in parts for name in _types(part)}
        if type(value) is int and "number" in types and "integer" not in types:
            if (double := float(value) if abs(value) < 2**53 else numbers.as_double(value)) is not None:
                return double
            self.has_inexact = True
            return Decimal(value)
        if type(value) is float and "integer" in types and "number" not in types:
            return int(numbers.exact(value)) if value.is_integer() and abs(value) < 2**63 else value
        return value

    def _each(
        self, items: list[Json], parts: list[JsonObject], change: Callable[[Json, list[Json]], Json]
    ) -> list[Json]:
        placed = max(len(_member(part, "prefixItems", list)) for part in parts)
        self._meter.spend(_PART * len(parts) * min(placed, len(items)))
        rest = [part["items"] for part in parts if isinstance(part.get("items"), dict)]
        head = [change(item, _item_schemas(parts, index)) for index, item in enumerate(items[:placed])]
        return head + ([change(item, rest) for item in items[placed:]] if rest else items[placed:])

    def _parts(self, schemas: list[Json], applied: _Applied) -> list[JsonObject]:
        """The schemas, and those that they apply to the same value, nearest first."""
        if (key := (applied, *map(id, schemas))) not in self._known:
            parts: dict[int, JsonObject] = {}
            queue = list(schemas)
            for schema in queue:
                if isinstance(schema, dict) and id(schema) not in parts:
                    parts[id(schema)] = schema
                    queue += [self._resolve(_member(schema, "$ref", str)), *applied(schema)]
            self._meter.spend(4 * _PART * len(queue))
            self._known[key] = list(parts.values())
        self._meter.spend(_PART * len(self._known[key]))
        return self._known[key]

    def _for_key(self, parts: list[JsonObject], key: str) -> list[Json]:
        self._meter.spend(2 * _PART * len(parts))
        found = []
        for part in parts:
            own = [part["properties"][key]] if key in _member(part, "properties", dict) else []
            for pattern, schema in _member(part, "patternProperties", dict).items():
                self._meter.spend(_MATCH + self._per_byte(pattern) * len(key))
                own += [schema] * _matcher(pattern).is_valid(key)
            found += own or [part.get("additionalProperties")]
        return found


def _member(schema: JsonObject, key: str, kind: type) -> Json:
    """A keyword's value if it has this type, or else an empty one. A reference can point at what is no schema."""
    return value if isinstance(value := schema.get(key), kind) else kind()


def _certain(schema: JsonObject) -> list[Json]:
    """The subschemas that surely apply. Which of several alternatives does is unknown until defaults are filled in."""
    options = [option for option in _alternatives(schema) if _types(option) != ["null"]]
    return [*_member(schema, "allOf", list), *(options if len(options) == 1 else [])]


def _possible(schema: JsonObject) -> list[Json]:
    conditional = [schema.get("then"), schema.get("else"), *_member(schema, "dependentSchemas", dict).values()]
    return [*_member(schema, "allOf", list), *_alternatives(schema), *conditional]


def _alternatives(schema: JsonObject) -> list[Json]:
    return [*_member(schema, "anyOf", list), *_member(schema, "oneOf", list)]


def _types(schema: Json) -> list[str]:
    names = schema.get("type") if isinstance(schema, dict) else None
    return [name for name in (names if isinstance(names, list) else [names]) if isinstance(name, str)]


@lru_cache(maxsize=100)
def _matcher(pattern: str) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions())


def _item_schemas(parts: list[JsonObject], index: int) -> list[Json]:
    return [
        part["prefixItems"][index] if index < len(_member(part, "prefixItems", list)) else part.get("items")
        for part in parts
    ]
