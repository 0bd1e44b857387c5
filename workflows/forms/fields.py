"""Derives form fields from a schema. A type without a control is entered as JSON, so every schema has a form."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from django.utils.text import capfirst
from django.utils.translation import gettext as _
from msgspec import UNSET

from workflows.language import file_format, money, settling
from workflows.language.data import Json, JsonObject, as_text
from workflows.language.schema_cases import (
    NULL,
    Case,
    Condition,
    Merged,
    Merger,
    Variant,
    allows_null,
    alternatives,
    types,
)
from workflows.language.schemas import Schema
from workflows.language.task_data import member, starting_value

Kind = Literal[
    "text", "long_text", "email", "date", "moment", "time", "number", "integer", "checkbox",
    "choice", "choices", "file", "files", "group", "rows", "computed", "json",
]  # fmt: skip
SEVERAL, UPLOADS = ("choices", "files"), ("file", "files")  # the kinds with a list of values; those with files
_DEEPEST, _MOST_FIELDS = 6, 1_000
_FORMATS: dict[str, Kind] = {
    "email": "email",
    "date": "date",
    "date-time": "moment",
    "time": "time",
    "textarea": "long_text",
}
_PROSE = re.compile(r"(?:^|_)(?:note|comment|reason|remark|description|explanation|justification)s?$", re.IGNORECASE)
_LONGEST_LINE = 200
_IN_ONE_LINE = ("text", "long_text", "email", "date", "number", "integer", "choice")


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
    start: Json = UNSET  # its first value. A row's fields have only the schema's.
    read_only: bool = False
    in_row: bool = False
    cases: list[Case] = field(default_factory=list)  # it applies in any of these, or else always
    unless: list[Case] = field(default_factory=list)  # and in none of these
    required_if: list[Case] = field(default_factory=list)
    offers: list[tuple[Case, list[Json]]] = field(default_factory=list)  # the options that a case has
    currencies: list[str] = field(default_factory=list)  # for money, and for the amount within it
    section: str = ""
    only_if: str = ""  # the cases in words
    forms: list["Field"] = field(default_factory=list)  # what it is in each case, where that differs in kind

    @property
    def row(self) -> "Field":
        return self.children[0]

    @property
    def is_decided(self) -> bool:
        """Whether the answers tell if it applies, so that it is shown only then."""
        return all(map(_is_decidable, self.cases))

    @property
    def is_live(self) -> bool:
        """Whether other answers change how it is shown."""
        return bool(self.cases or self.unless or self.required_if or self.offers) or self.kind == "computed"


def humanize(key: str) -> str:
    """`fraud_risk` and `fraudRisk` as `Fraud risk`."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda letter: " " + letter[0].lower(), key).replace("_", " ")
    return str(capfirst(words.strip() or key))


def outcome_label(outcome: str) -> str:
    return str(capfirst(outcome.replace("_", " ")))


def draw(document: JsonObject | None, defaults: JsonObject | None = None) -> Field:
    schema = Schema(document or {})
    as_group = {"allOf": [schema.document], "properties": {}, "readOnly": False}
    return _Drawing(schema).field("", as_group, _Place(required=True, given=defaults or {}))


@dataclass(frozen=True)
class _Place:
    required: bool
    given: Json
    depth: int = 0
    read_only: bool = False
    in_row: bool = False
    in_given_list: bool = False


class _Drawing:
    def __init__(self, schema: Schema) -> None:
        self.merger, self.count = Merger(schema), 0

    def field(self, key: str, schema: Json, place: _Place) -> Field:
        self.count += 1
        merged = self.merger.merged(schema)
        rules, start = merged.rules, starting_value(merged.rules, place.given)
        kind = _kind(key, rules, required=place.required) if place.depth else "group"
        is_open = not key or (start is UNSET and place.required and not place.in_given_list)
        read_only = place.read_only or bool(rules.get("readOnly") and not is_open)
        drawn = Field(key, kind, rules.get("title") or humanize(key), place.required, rules, options=_options(rules))
        drawn.start, drawn.read_only, drawn.in_row = start, read_only, place.in_row
        drawn.currencies, drawn.section = money.currencies(rules), as_text(rules.get("section") or "")
        if kind == "computed":
            drawn.start, drawn.read_only, drawn.in_row = UNSET, True, False  # nothing is typed for it
        inside = replace(place, depth=place.depth + 1, read_only=read_only)
        if drawn.kind in ("group", "rows") and (place.depth >= _DEEPEST or self.count > _MOST_FIELDS):
            drawn.kind = "json"
        elif drawn.kind == "group":
            self._fill_group(drawn, merged, inside)
        elif drawn.kind == "rows":
            within = replace(inside, required=True, given=UNSET, in_row=True, in_given_list=bool(start))
            row = self.field("", rules.get("items"), within)
            if row.options and row.kind == "choice":
                drawn.kind, drawn.options = "choices", row.options
            elif row.kind == "file":  # one control takes them all
                drawn.kind, drawn.rules = "files", rules | {"items": row.rules}
            else:
                drawn.children = [row]
        return drawn

    def _fill_group(self, group: Field, merged: Merged, inside: _Place) -> None:
        required, children = group.rules["required"], {}
        only_named = {name: [Variant(True, ())] for name in required if name not in merged.properties}
        for name, variants in (merged.properties | only_named).items():
            if allowed := [each for each in variants if each.schema is not False]:
                within = replace(inside, required=name in required, given=member(group.start, name))
                child = children[name] = self._property(name, allowed, within)
                barring = [each.conditions for each in variants if each.schema is False and each.conditions]
                child.unless = [case for case in barring if not any(each.is_alternative for each in case)]
                child.required_if = list(filter(_is_decidable, merged.required_if.get(name, ())))
                child.offers = self._offers(child, allowed)
        for child in children.values():
            child.only_if = _in_words(child.cases, children)
        if group.currencies and "amount" in children:
            children["amount"].currencies = group.currencies
        group.children = _in_order(list(children.values()))

    def _offers(self, child: Field, variants: list[Variant]) -> list[tuple[Case, list[Json]]]:
        """The options of each case. Where the field has its own in every case, they can only be narrowed."""
        offers = []
        for schema, case in variants if child.kind in ("choice", "choices") else ():
            narrows = case and _is_decidable(case) and not any(child.key in each.asks for each in case)
            rules = self.merger.merged(schema).rules if child.cases or narrows else {}
            if options := _options(rules) or _options(self.merger.merged(rules.get("items")).rules):
                offers.append((case, [value for value, _label in options]))
        return offers

    def _property(self, name: str, variants: list[Variant], place: _Place) -> Field:
        """Merges a property's conditional cases into one field."""
        always = [each.schema for each in variants if not each.conditions]
        if always:
            more = [each.schema for each in variants if each.conditions and member(each.schema, "properties")]
            return self.field(name, {"allOf": always} | ({"anyOf": [*more, {}]} if more else {}), place)
        forms = [self.field(name, each.schema, place) for each in variants]
        for form, variant in zip(forms, variants, strict=True):
            form.cases = [variant.conditions]
        first, kinds = forms[0], {"choice" if form.kind == "checkbox" else form.kind for form in forms}
        if len(forms) == 1:
            return first
        if kinds == {"group"}:
            drawn = self.field(name, {"anyOf": [each.schema for each in variants]}, place)
        elif len(kinds) == 1:
            options = {as_text([value]): (value, label) for form in forms for value, label in form.options}
            kind = first.kind if all(form.rules.get("const") is not False for form in forms) else "choice"
            drawn = replace(first, kind=kind, options=list(options.values()))
        else:
            drawn = replace(first, kind="text" if kinds <= set(_IN_ONE_LINE) else "json", children=[], options=[])
        drawn.label, drawn.cases = first.label, [each.conditions for each in variants]
        drawn.read_only = all(form.read_only for form in forms)
        is_uniform = drawn.kind in ("group", "rows", "choice", *SEVERAL, "checkbox", "computed", "json")
        drawn.forms = [] if is_uniform else forms
        if any(form.currencies != first.currencies for form in forms):  # better none than that of another case
            drawn.currencies, drawn.rules = [], drawn.rules | {"currency": None}
        if any(form.start != first.start for form in forms):
            drawn.start, drawn.rules = UNSET, drawn.rules | {"default": None}
        return drawn


def _is_decidable(case: Case) -> bool:
    """Whether the answers tell if it applies. Of alternatives without a constant, any may be meant."""
    return all(each.asks or not each.is_alternative for each in case)


def _in_order(children: list[Field]) -> list[Field]:
    """Puts a conditional field after the answer that brings it up, and in that answer's section."""
    ordered = [child for child in children if not child.cases]
    for child in (child for child in children if child.cases):
        asked = {name for case in child.cases for each in case for name in each.asks}
        causes = [place for place, other in enumerate(ordered) if other.key in asked]
        place = causes[-1] + 1 if causes else len(ordered)
        while place < len(ordered) and ordered[place].cases:
            place += 1
        child.section = child.section or (ordered[causes[-1]].section if causes else "")
        ordered.insert(place, child)
    return ordered


def _in_words(cases: list[Case], siblings: dict[str, Field]) -> str:
    """Describes when a field applies. Empty if it always does."""
    choices = {conditions[0].choice if len(conditions) == 1 else None for conditions in cases}
    if not cases or (len(choices) == 1 and (choice := choices.pop()) and len(cases) >= choice[1]):
        return ""
    worded = [[_condition_in_words(each, siblings) for each in conditions] for conditions in cases]
    if not all(map(all, worded)):
        return _("Only some cases have this.")
    return _("Only if %(cases)s.") % {"cases": _(", or ").join(map(_(" and ").join, worded))}


def _condition_in_words(condition: Condition, siblings: dict[str, Field]) -> str:
    test = condition.test if isinstance(condition.test, dict) else {}
    names = {*test.get("properties", ()), *test.get("required", ())}
    if test.keys() - {"properties", "required"} or len(names) != 1 or not (other := siblings.get(*names)):
        return ""
    rule = test.get("properties", {}).get(other.key, {})
    if rule == {}:
        return (_("%(field)s is given") if condition.fits else _("%(field)s is empty")) % {"field": other.label}
    if not isinstance(rule, dict) or not (values := [value for value, _label in _options(rule)]):
        return ""
    labels = [label for value, label in other.options if value in values] or map(_option_label, values)
    words = _("%(field)s is %(values)s") if condition.fits else _("%(field)s is not %(values)s")
    return words % {"field": other.label, "values": _(" or ").join(labels)}


def _options(rules: JsonObject) -> list[tuple[Json, str]]:
    cases = [case for case in alternatives(rules) if case != NULL]
    if cases and all(isinstance(case, dict) and "const" in case for case in cases):
        return [(case["const"], case.get("title") or _option_label(case["const"])) for case in cases]
    values = rules.get("enum") or ([rules["const"]] if "const" in rules else [])
    if not values and "boolean" in types(rules):
        values = [True, False]
    return [(value, _option_label(value)) for value in values if value is not None]


def _option_label(value: Json) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    text = as_text(value)
    return humanize(text) if re.fullmatch("[a-z_ ]{3,}", text) else text


def _kind(key: str, rules: JsonObject, *, required: bool) -> Kind:
    named = set(types(rules)) - {"null"}
    if settling.is_computed(rules):
        return "computed"
    if file_format.applies(rules):
        return "file"
    if rules.get("const") is True or (named == {"boolean"} and not required and not allows_null(rules)):
        return "checkbox"  # any other is a choice, so that "no" is an answer, and neither an oversight nor "unknown"
    if _options(rules) or rules.get("enum") in ([], [None]):
        return "choice"
    if "properties" in rules and named <= {"object"}:
        return "group"
    if named == {"array"} and "prefixItems" not in rules:
        return "rows"
    if named and named <= {"number", "integer"}:
        return "number" if "number" in named else "integer"
    if "string" in named or not (named or alternatives(rules)):
        is_prose = rules.get("maxLength", _LONGEST_LINE + 1 if _PROSE.search(key) else 0) > _LONGEST_LINE
        return _FORMATS.get(rules.get("format", ""), "long_text" if is_prose else "text")
    return "json"
