"""Checks and completes a task's data against its forms, for the inbox, the API and the test kit."""

import json
from collections import defaultdict
from collections.abc import Iterable

from msgspec import UNSET

from workflows.language import data, settling
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Path, Problem
from workflows.language.schema_cases import Merged, Merger, allows_null
from workflows.language.schemas import Schema


def accept(
    forms: Iterable[JsonObject | None], defaults: JsonObject, value: JsonObject, *, narrow: bool = False
) -> JsonObject:
    """The data as it is stored. The problems with all the forms are reported at once."""
    schemas = [Schema(form, narrow=narrow) for form in forms if form]
    value, problems = settled(schemas, defaults, value)
    for schema in schemas:
        try:
            value = schema.accept(value, ("data",))
        except Invalid as error:
            problems += error.problems
    if problems:
        raise Invalid(*dict.fromkeys(problems))
    return value


def settled(schemas: list[Schema], defaults: JsonObject, value: JsonObject) -> tuple[JsonObject, list[Problem]]:
    """The data with what the forms decide themselves: fixed and computed fields, and which answers are asked for."""
    problems: list[Problem] = []
    for schema in schemas:
        if b'"readOnly"' in data.encode(schema.document):
            value = _ReadOnly(schema, problems).kept(schema.document, value, defaults, ("data",), False)
    value, unsettled = settling.settled(schemas, value, ("data",), drops=True)
    return value, problems + unsettled


def starting_value(rules: JsonObject, given: Json) -> Json:
    """The task's default, or else the schema's, or else UNSET. Null is a value only where the field allows it."""
    if given is UNSET or (given is None and not allows_null(rules)):
        return rules.get("default", UNSET)
    return given


def member(value: Json, key: str) -> Json:
    return value.get(key, UNSET) if isinstance(value, dict) else UNSET


def _text(value: Json) -> str:
    return json.dumps(data.for_service(value), sort_keys=True)


class _ReadOnly:
    """Holds each `readOnly` field to its starting value. A required one without a value stays editable."""

    def __init__(self, schema: Schema, problems: list[Problem]) -> None:
        self._merger, self._problems = Merger(schema), problems

    def kept(self, schema: Json, value: Json, start: Json, path: Path, in_given_list: bool) -> Json:
        return self._within(self._merger.of([schema]), value, start, path, in_given_list)

    def _within(self, merged: Merged, value: Json, start: Json, path: Path, in_given_list: bool) -> Json:
        if isinstance(value, list):
            return self._rows(self._merger.of([merged.rules.get("items")]), value, start, path)
        if not isinstance(value, dict):
            return value
        kept = dict(value)
        for name, variants in merged.properties.items():
            applying = [each.schema for each in variants if each.applies(value)]
            inner = self._merger.of(applying or [each.schema for each in variants])
            first = starting_value(inner.rules, member(start, name))
            is_open = first is UNSET and name in merged.rules["required"] and not in_given_list
            if is_open or not inner.rules.get("readOnly") or settling.is_computed(inner.rules):
                if name in value:
                    kept[name] = self._within(inner, value[name], first, (*path, name), in_given_list)
            elif name in value and (first is UNSET or _text(first) != _text(value[name])):
                self._problems.append(Problem("read_only", "This field cannot be changed.", (*path, name)))
            elif first is not UNSET and applying:
                kept[name] = first
        return kept

    def _rows(self, row: Merged, rows: list[Json], start: Json, path: Path) -> list[Json]:
        """Rows can be added and removed, so each is known by its fixed fields."""
        fixed = {
            name: rules
            for name, variants in row.properties.items()
            if (rules := self._merger.of([each.schema for each in variants]).rules).get("readOnly")
            and not settling.is_computed(rules)
        }

        def identity(item: Json) -> str:
            found = {name: starting_value(rules, member(item, name)) for name, rules in fixed.items()}
            return _text({name: each for name, each in found.items() if each is not UNSET})

        given, unused = start if isinstance(start, list) else [], defaultdict(list)
        for item in reversed(given):
            unused[identity(item)].append(item)
        return [
            self._within(row, item, (unused[identity(item)] or [UNSET]).pop(), (*path, index), bool(given))
            for index, item in enumerate(rows)
        ]
