"""The fields that a schema draws. What has no control of its own is entered as JSON, so every schema has a form."""

import re
from dataclasses import dataclass, field
from typing import Literal

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from workflows.language.data import Json, JsonObject, as_text
from workflows.language.schemas import Schema

Kind = Literal[
    "text", "long_text", "email", "date", "moment", "number", "integer", "checkbox",
    "choice", "choices", "group", "rows", "json",
]  # fmt: skip
NULL = {"type": "null"}
_DEEPEST, _MOST_FIELDS = 6, 1_000
_MOST_WORK = 500_000  # keywords and properties that are looked at. After that, references are no longer followed.
_FORMATS: dict[str, Kind] = {"email": "email", "date": "date", "date-time": "moment", "textarea": "long_text"}
_PROSE = re.compile(r"(?:^|_)(?:note|comment|reason|remark|description|explanation|justification)s?$", re.IGNORECASE)
_LONGEST_LINE = 200


@dataclass
class Field:
    key: str
    kind: Kind
    label: str
    required: bool
    rules: JsonObject  # its schema's keywords, with references followed
    needed_for: list[str] = field(default_factory=list)  # the outcomes that require it, if not all do
    options: list[tuple[Json, str]] = field(default_factory=list)
    children: list["Field"] = field(default_factory=list)  # a group's fields, or the one field that each row is

    @property
    def row(self) -> "Field":
        return self.children[0]


def humanize(key: str) -> str:
    """`fraud_risk` and `fraudRisk` as `Fraud risk`."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda letter: " " + letter[0].lower(), key).replace("_", " ")
    return str(capfirst(words.strip() or key))


def outcome_label(outcome: str) -> str:
    return str(capfirst(outcome.replace("_", " ")))


def draw(document: JsonObject | None) -> Field:
    as_group = {"allOf": [document], "properties": {}}
    return _Drawing(Schema(document or {})).field("", as_group, required=True, depth=0)


class _Drawing:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.count, self.work = schema, 0, 0

    def field(self, key: str, schema: Json, *, required: bool, depth: int) -> Field:
        self.count += 1
        rules = self._merged(schema)
        label = rules.get("title") or humanize(key)
        kind = _kind(key, rules, required=required) if depth else "group"
        drawn = Field(key, kind, label, required, rules, options=_options(rules))
        if drawn.kind in ("group", "rows") and (depth >= _DEEPEST or self.count > _MOST_FIELDS):
            drawn.kind = "json"
        elif drawn.kind == "group":
            only_named = {name: True for name in rules["required"] if name not in rules["properties"]}
            drawn.children = [
                self.field(name, inner, required=name in rules["required"], depth=depth + 1)
                for name, inner in (rules["properties"] | only_named).items()
                if inner is not False
            ]
        elif drawn.kind == "rows":
            row = self.field("", rules.get("items"), required=True, depth=depth + 1)
            if row.options and row.kind == "choice":
                drawn.kind, drawn.options = "choices", row.options
            else:
                drawn.children = [row]
        return drawn

    def _merged(self, schema: Json) -> JsonObject:
        """One schema from its parts. A property that only some cases have is drawn too, and is not required."""
        merged: JsonObject = {"required": []}
        seen, queue = set(), [(schema, True)]
        for part, certain in queue:
            if not isinstance(part, dict) or id(part) in seen:
                continue
            seen.add(id(part))
            if "properties" in part:
                known = merged.setdefault("properties", {})
                known.update({name: inner for name, inner in part["properties"].items() if name not in known})
            if certain:
                merged = part | merged | {"required": merged["required"] + part.get("required", [])}
            cases = [case for case in _alternatives(part) if case != NULL]
            self.work += len(merged) + len(merged["required"]) + len(part.get("properties", ())) + len(cases)
            if self.work > _MOST_WORK:
                break
            merged["nullable"] = merged.get("nullable") or len(cases) < len(_alternatives(part))
            queue += [(inner, certain) for inner in (self.schema.resolve(part.get("$ref", "")), *part.get("allOf", []))]
            queue += [(case, certain and len(cases) == 1) for case in cases]
            conditional = (part.get("then"), part.get("else"), *part.get("dependentSchemas", {}).values())
            queue += [(inner, False) for inner in conditional]
        self.work += len(queue)
        return merged


def _alternatives(rules: JsonObject) -> list[Json]:
    return [*rules.get("anyOf", []), *rules.get("oneOf", [])]


def _types(rules: JsonObject) -> list[str]:
    types = rules.get("type", [])
    return [types] if isinstance(types, str) else types


def allows_null(drawn: Field) -> bool:
    return bool(drawn.rules.get("nullable")) or "null" in _types(drawn.rules) or None in drawn.rules.get("enum", [])


def _options(rules: JsonObject) -> list[tuple[Json, str]]:
    cases = [case for case in _alternatives(rules) if case != NULL]
    if cases and all(isinstance(case, dict) and "const" in case for case in cases):
        return [(case["const"], case.get("title") or _option_label(case["const"])) for case in cases]
    values = rules.get("enum") or ([rules["const"]] if "const" in rules else [])
    if not values and "boolean" in _types(rules):
        values = [True, False]
    return [(value, _option_label(value)) for value in values if value is not None]


def _option_label(value: Json) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    text = as_text(value)
    return humanize(text) if re.fullmatch("[a-z_ ]{3,}", text) else text


def _kind(key: str, rules: JsonObject, *, required: bool) -> Kind:
    types = set(_types(rules)) - {"null"}
    if rules.get("const") is True or (types == {"boolean"} and not required):
        return "checkbox"  # a required one is a choice, so that "no" is an answer and not an oversight
    if _options(rules):
        return "choice"
    if "properties" in rules and types <= {"object"}:
        return "group"
    if types == {"array"} and "prefixItems" not in rules:
        return "rows"
    if types and types <= {"number", "integer"}:
        return "number" if "number" in types else "integer"
    if "string" in types or not (types or _alternatives(rules)):
        is_prose = rules.get("maxLength", _LONGEST_LINE + 1 if _PROSE.search(key) else 0) > _LONGEST_LINE
        return _FORMATS.get(rules.get("format", ""), "long_text" if is_prose else "text")
    return "json"
