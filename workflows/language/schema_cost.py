"""Bounds the work of compiling a schema and of checking data with it, before the validator runs.

The validator cannot be stopped, and references let a small schema apply itself to one value any number of times. So
this walks the data as the validator would if it had to try every alternative, and pays as it goes.
"""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from workflows.language import cost, limits
from workflows.language.cost import Meter, TooCostly
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Problem

_DEEPEST, _LARGEST, _DEEPEST_WALK = 128, 500_000, 300
_MOST_FOR_PATTERNS = 30_000_000  # to compile
_VISIT, _KEYWORD, _SLOW_KEYWORD, _ERROR = 2_000, 4, 400, 1_000
_META_SCHEMA = 40  # passes over a value that is checked against JSON Schema's own schema

# Older drafts' keywords are here because a part of a schema can name its own draft.
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema")
_IN_PLACE_BY_KEY = ("dependentSchemas", "dependencies")
_FOR_MEMBERS = ("additionalProperties", "unevaluatedProperties")
_FOR_ITEMS = ("items", "contains", "additionalItems", "unevaluatedItems")
_REMARKS = ("title", "description", "default", "examples", "$comment", "$defs", "definitions")
_LISTS = ("required", "enum", "const", "dependentRequired", "dependencies")


def pointed_at(document: Json, pointer: str) -> Json:
    """The part of the document at a JSON Pointer, or None."""
    for part in unquote(pointer).split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(document, list):
            place = key.removeprefix("+")
            is_index = place.isdecimal() and len(place) < 10 and int(place) < len(document)
            document = document[int(place)] if is_index else None
        else:
            document = document.get(key) if isinstance(document, dict) else None
    return document


class SchemaCost:
    def __init__(self, document: JsonObject) -> None:
        self._document = document
        parts = list(_objects(document))
        self._resources = [document, *(part for part in parts[1:] if _text(part, "$id") or _text(part, "id"))]
        self._anchors: dict[str, list[JsonObject]] = defaultdict(list)
        for part in parts:
            for name in {_text(part, key).rpartition("#")[2] for key in ("$anchor", "$dynamicAnchor", "$id", "id")}:
                self._anchors[name].append(part)
        self._targets: dict[str, list[Json]] = {}
        self._looked_up = 0
        self._patterns = {text: cost.of_pattern(text) for part in parts for text in _patterns(part)}
        if sum(price.to_compile for price in self._patterns.values()) > _MOST_FOR_PATTERNS:
            raise Invalid(Problem("schema", "This schema's patterns are too large, with their repeats written out."))
        self.size = self._written_out_size(document, {}, 0)
        self._most_per_unit = None  # of a value's weight, where each part applies to a value at most once
        if all(_passes(part) == 1 and part.keys().isdisjoint(_REFERENCES) for part in parts):
            self._most_per_unit = cost.weight(document) * max([_SLOW_KEYWORD // 8, *map(self.per_byte, self._patterns)])

    def per_byte(self, pattern: str) -> int:
        return self._patterns[pattern].per_byte

    def pay(self, value: Json, meter: Meter) -> int:
        """Charges for checking whether the value fits. Returns the most that listing all its errors could cost."""
        if self._most_per_unit and (most := self._most_per_unit * cost.weight([value])) <= limits.COST.value:
            return most
        return self._visit(self._document, [value], meter, frozenset(), 0)

    def _referred(self, part: JsonObject) -> list[Json]:
        """The schemas that a reference may mean. An ambiguous one counts as meaning them all."""
        found = []
        for reference in filter(None, (_text(part, key) for key in _REFERENCES)):
            if reference not in self._targets:
                self._looked_up += len(self._resources)
                if self._looked_up > _LARGEST:
                    raise _too_large()
                fragment = unquote(reference.partition("#")[2])
                if fragment and not fragment.startswith("/"):
                    self._targets[reference] = list(self._anchors.get(fragment, ()))
                else:
                    targets = (pointed_at(resource, reference.partition("#")[2]) for resource in self._resources)
                    self._targets[reference] = [target for target in targets if target is not None]
            found += self._targets[reference]
        return found

    def _written_out_size(self, part: Json, known: dict[int, int], depth: int) -> int:
        """The size with references expanded, since a few can stand for a schema too large to check data with."""
        if not isinstance(part, dict | list):
            return 0
        if id(part) not in known:
            known[id(part)] = 1  # what a recursive reference counts for
            inner = part
            if isinstance(part, dict):
                inner = [*part.values(), *self._referred(part), *self._in_place(part) * (_passes(part) - 1)]
                known[id(part)] += sum(self._patterns[text].to_compile for text in _patterns(part)) // 200
            if depth < _DEEPEST:
                known[id(part)] += sum([self._written_out_size(each, known, depth + 1) for each in inner])
            if depth == _DEEPEST or known[id(part)] > _LARGEST:
                raise _too_large()
        return known[id(part)]

    def _in_place(self, part: JsonObject) -> list[Json]:
        """The schemas that it applies to the value itself."""
        direct = [inner for key in _IN_PLACE if key in part for inner in _listed(part[key])]
        by_key = [inner for key in _IN_PLACE_BY_KEY for inner in _object(part, key).values()]
        return [*self._referred(part), *direct, *by_key]

    def _visit(self, part: Json, values: list[Json], meter: Meter, above: frozenset[int], depth: int) -> int:
        """All the values that one part applies to are taken together. `above` are the parts that apply it to them."""
        if not values or id(part) in above or part is True:
            return 0
        if depth > _DEEPEST_WALK:
            raise TooCostly
        weight = cost.weight(values)
        meter.spend(_VISIT + weight // 8)
        if not isinstance(part, dict):
            return _ERROR * len(values) + weight
        keywords = len(part.keys() - _REMARKS)
        listed = sum(cost.weight(part[key]) for key in _LISTS if key in part)
        meter.spend(listed + len(values) * (_KEYWORD * keywords + listed // 8) + self._reading(part, values, weight))
        report = keywords * weight + len(values) * (_ERROR * keywords + listed * cost.ITEM)
        for _ in range(_passes(part)):
            for inner in self._in_place(part):
                meter.spend(cost.ITEM)
                report += self._visit(inner, values, meter, above | {id(part)}, depth + 1)
            for inner, members in _members(part, values, meter):
                report += self._visit(inner, members, meter, frozenset(), depth + 1)
        return report

    def _reading(self, part: JsonObject, values: list[Json], weight: int) -> int:
        """The cost of the keywords that look into a value."""
        units = weight * (part.get("uniqueItems") is True) + len(values) * _SLOW_KEYWORD * ("multipleOf" in part)
        if any("json-schema.org" in _text(part, key) for key in _REFERENCES):
            units += weight * _META_SCHEMA
        if "pattern" in part or "format" in part:
            texts = [value for value in values if isinstance(value, str)]
            per_byte = self.per_byte(pattern) if (pattern := _text(part, "pattern")) else 0
            units += cost.weight(texts) * (per_byte + 4 * ("format" in part))
            if part.get("format") == "regex":
                units += 10 * cost.weight(texts) + limits.COST.value * any(len(text) > 100_000 for text in texts)
        if patterns := _object(part, "patternProperties"):
            keys = [key for value in values if isinstance(value, dict) for key in value]
            units += cost.weight(keys) * sum(map(self.per_byte, patterns)) + len(keys) * len(patterns) * cost.ITEM
        return units


def _members(part: JsonObject, values: list[Json], meter: Meter) -> Iterator[tuple[Json, list[Json]]]:
    """The schemas that it applies inside the values, each with what it may apply to."""
    if objects := [value for value in values if isinstance(value, dict)]:
        named, by_key = _object(part, "properties"), defaultdict(list)
        meter.spend(len(objects) * len(named) * _KEYWORD)
        for value in objects:
            for key, member in value.items():
                by_key[key if key in named else None].append(member)
        yield from ((named[key], members) for key, members in by_key.items() if key is not None)
        yield from ((part[key], by_key[None]) for key in _FOR_MEMBERS if key in part)
        if patterns := _object(part, "patternProperties"):
            every = [member for members in by_key.values() for member in members]
            yield from ((inner, every) for inner in patterns.values())
        if "propertyNames" in part:
            yield part["propertyNames"], [key for value in objects for key in value]
    if lists := [value for value in values if isinstance(value, list)]:
        for placed in (part[key] for key in ("prefixItems", "items") if isinstance(part.get(key), list)):
            meter.spend(len(lists) * len(placed) * _KEYWORD)
            yield from ((inner, [each[at] for each in lists if at < len(each)]) for at, inner in enumerate(placed))
        for key in _FOR_ITEMS:
            if isinstance(part.get(key), dict | bool):
                yield part[key], [item for each in lists for item in each]


def _passes(part: JsonObject) -> int:
    """The number of passes over a schema's keywords.

    To know what is unevaluated, the validator goes over the other keywords again.
    """
    return 3 if "unevaluatedProperties" in part or "unevaluatedItems" in part else 1


def _too_large() -> Invalid:
    bounds = f"over {_DEEPEST} levels or {_LARGEST:,} parts"
    return Invalid(Problem("schema", f"With its references written out, this schema has {bounds}."))


def _objects(value: Json) -> Iterator[JsonObject]:
    """Every object in the schema, even in a `default` or an `enum`, since a reference can point anywhere."""
    queue = [value]
    for each in queue:
        if isinstance(each, dict):
            yield each
        if isinstance(each, dict | list):
            queue += each.values() if isinstance(each, dict) else each


def _patterns(part: JsonObject) -> list[str]:
    return [*_object(part, "patternProperties"), *filter(None, [_text(part, "pattern")])]


def _text(part: JsonObject, key: str) -> str:
    return value if isinstance(value := part.get(key), str) else ""


def _object(part: JsonObject, key: str) -> JsonObject:
    return value if isinstance(value := part.get(key), dict) else {}


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]
