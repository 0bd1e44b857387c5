"""One schema from its parts, with the cases in which each of its properties applies."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid
from workflows.language.schemas import Schema

NULL = {"type": "null"}
_MOST_WORK = 500_000  # keywords and properties that are looked at. After that, references are no longer followed.


@dataclass(eq=False)
class Condition:
    """The condition that an object fits `test`, or that it does not."""

    document: JsonObject
    test: Json
    fits: bool
    choice: tuple[int, int]  # the choice that this is one side of, and how many sides it has
    own: frozenset[str] = frozenset()  # an alternative's properties, by one of which a person shows that they mean it
    is_alternative: bool = False  # of `anyOf` or `oneOf`. Its test has only the constants that tell them apart.

    @cached_property
    def asks(self) -> frozenset[str]:
        """The properties that the test names."""
        test = self.test if isinstance(self.test, dict) else {}
        return frozenset((*test.get("properties", ()), *test.get("required", ())))

    def holds(self, value: JsonObject) -> bool:
        return self._schema is None or self.fits != bool(self._schema.problems(value))

    @cached_property
    def _schema(self) -> Schema | None:
        referred: JsonObject = {key: self.document[key] for key in ("$defs", "definitions") if key in self.document}
        try:
            return Schema({**referred, "allOf": [self.test]})
        except Invalid:  # it refers to another part of the document
            return None


Case = tuple[Condition, ...]  # it applies if they all hold


class Variant(NamedTuple):
    schema: Json
    conditions: Case

    def applies(self, value: JsonObject) -> bool:
        return all(each.holds(value) for each in self.conditions)


@dataclass
class Merged:
    rules: JsonObject  # the keywords that hold in every case
    properties: dict[str, list[Variant]] = field(default_factory=dict)
    required_if: dict[str, list[Case]] = field(default_factory=dict)


class Merger:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._work = schema, 0
        self._known: dict[tuple[int, ...], Merged] = {}

    def of(self, schemas: list[Json]) -> Merged:
        """Several parts of the document as one. It is worked out once, however many rows ask."""
        if (key := tuple(map(id, schemas))) not in self._known:
            self._known[key] = self.merged({"allOf": schemas})
        return self._known[key]

    def merged(self, schema: Json) -> Merged:
        rules: JsonObject = {"required": []}
        properties: dict[str, list[Variant]] = {}
        required_if: dict[str, list[Case]] = {}
        seen, queue = set(), [Variant(schema, ())]
        for part, conditions in queue:
            if not isinstance(part, dict) or (id(part), conditions) in seen:
                continue
            seen.add((id(part), conditions))
            for name, inner in part.get("properties", {}).items():
                properties.setdefault(name, []).append(Variant(inner, conditions))
            if "properties" in part:
                rules["properties"] = {}
            if not conditions:
                rules = part | rules | {"required": rules["required"] + part.get("required", [])}
            for name in part.get("required", ()) if conditions else ():
                required_if.setdefault(name, []).append(conditions)
            cases = [case for case in alternatives(part) if case != NULL]
            self._work += len(rules) + len(rules["required"]) + len(part.get("properties", ())) + len(cases)
            self._work += len(conditions)
            if self._work > _MOST_WORK:
                break
            rules["nullable"] = rules.get("nullable") or len(cases) < len(alternatives(part))
            queue += [Variant(inner, conditions) for inner in (self._referred(part), *part.get("allOf", []))]
            queue += [Variant(inner, (*conditions, *more)) for inner, more in self._sides(part, cases)]
        self._work += len(queue)
        return Merged(rules, properties, required_if)

    def _referred(self, part: JsonObject) -> Json:
        return self._schema.resolve(part.get("$ref", ""))

    def _sides(self, part: JsonObject, cases: list[Json]) -> Iterator[Variant]:
        document = self._schema.document
        for side in ("then", "else"):
            if "if" in part and side in part:
                yield Variant(part[side], (Condition(document, part["if"], side == "then", (id(part), 2)),))
        needed = [(name, {"required": names}) for name, names in part.get("dependentRequired", {}).items()]
        for name, inner in (*part.get("dependentSchemas", {}).items(), *needed):
            yield Variant(inner, (Condition(document, {"required": [name]}, True, (id(inner), 2)),))
        if len(cases) == 1:
            yield Variant(cases[0], ())
        elif cases:
            owned = [self._own_properties(case) for case in cases]
            self._work += sum(map(len, owned))
            tags = set.intersection(*({name for name, inner in own.items() if _is_tag(inner)} for own in owned))
            for case, own in zip(cases, owned, strict=True):
                test = {"properties": {name: inner for name, inner in own.items() if name in tags}}
                choice = (id(cases[0]), len(cases))
                yield Variant(case, (Condition(document, test, True, choice, frozenset(own), is_alternative=True),))

    def _own_properties(self, case: Json) -> JsonObject:
        parts = (case, self._referred(case)) if isinstance(case, dict) else ()
        return {k: v for part in parts if isinstance(part, dict) for k, v in part.get("properties", {}).items()}


def _is_tag(schema: Json) -> bool:
    return isinstance(schema, dict) and ("const" in schema or "enum" in schema)


def alternatives(rules: JsonObject) -> list[Json]:
    return [*rules.get("anyOf", []), *rules.get("oneOf", [])]


def types(rules: JsonObject) -> list[str]:
    named = rules.get("type", [])
    return [named] if isinstance(named, str) else named


def allows_null(rules: JsonObject) -> bool:
    return bool(rules.get("nullable")) or "null" in types(rules) or None in rules.get("enum", [])
