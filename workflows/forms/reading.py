"""Turns what was typed into a task's data, and remembers which control each part came from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date

from django.utils.translation import gettext as _
from msgspec import UNSET

from workflows.forms import cases, files, times, wording
from workflows.forms.fields import SEVERAL, Field
from workflows.forms.numbers import NumberStyle
from workflows.forms.typed import (
    Typed,
    first_value,
    inner_name,
    is_blank,
    is_empty_row,
    is_untouched,
    option_text,
    prefilled,
)
from workflows.language import data, task_data
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Path, Problem
from workflows.language.schema_cases import Case, allows_null
from workflows.language.schemas import Schema
from workflows.language.task_data import member

_MOST_ROUNDS = 10  # of a case that depends on a field that only another case has


Part = tuple[str, Field, Typed]  # a group of fields, with its name and what is typed into it
ROOT = ("data",)


def read(parts: list[Part], schemas: list[Schema], defaults: JsonObject, numbers: NumberStyle) -> "Reading":
    """Reads a form. A computed value can bring up a field and so change again, so it is read until all is settled."""
    reading = Reading(parts, numbers, {})
    for _round in range(_MOST_ROUNDS if reading.computes else 0):
        settled: JsonObject = {}
        with suppress(Invalid):  # which checking the data reports
            settled = task_data.settled(schemas, defaults, reading.data)[0]
        before, reading = reading, Reading(parts, numbers, settled)
        if reading.data == before.data:
            break
    return reading


class Reading:
    def __init__(self, parts: list[Part], numbers: NumberStyle, settled: JsonObject) -> None:
        """Takes the computed values from `settled`. A part's conditions may depend on the parts before it."""
        self.numbers, self._settled = numbers, settled
        self.errors: dict[str, str] = {}  # by the control's name
        self.states: dict[str, cases.State] = {}  # likewise
        self.computes = False
        self.data: JsonObject = {}
        self._sources: dict[Path, tuple[str, Field]] = {}
        for name, field, typed in parts:
            self._sources.setdefault(ROOT, (name, field))
            self.data |= self._group(field, typed, name, ROOT, field.start, self.data)

    def place(self, problems: Sequence[Problem]) -> None:
        """Puts each problem that the schema found beside its control, or beside the nearest one around it."""
        causes = [problem for problem in problems if problem.code != "unevaluatedProperties"]
        for problem in causes or problems:  # a case that does not fit leaves all its fields unevaluated
            self._place(problem)
        off = tuple(f"{name}." for name, state in self.states.items() if state.off)
        in_view = {name: error for name, error in self.errors.items() if not f"{name}.".startswith(off)}
        self.errors = in_view or self.errors  # one that is not asked yet waits for the answer that it depends on

    def _place(self, problem: Problem) -> None:
        path = problem.path
        while path not in self._sources:
            path = path[:-1] or next(iter(self._sources))
        name, field = self._sources[path]
        self.errors.setdefault(name, wording.of(problem, field, problem.path[len(path) :], self.numbers))

    def _value(self, field: Field, typed: Typed, name: str, path: Path, given: Json) -> Json:
        """A field's value, or UNSET if it is left out."""
        self._sources[path] = (name, field)
        first = first_value(field, given)
        if field.kind == "computed":
            self.computes = True
            return _at(self._settled, path[len(ROOT) :])
        if field.read_only and not field.in_row:
            return first
        if self._is_empty(field, typed, first) and (blank := _when_blank(field, first)) is not _READ_ANYWAY:
            self._look_over(field, typed, name)
            return blank
        if field.kind == "group":
            return self._group(field, typed, name, path, first, {})
        if field.kind == "rows":
            return self._rows(field.row, typed, name, path, first if isinstance(first, list) else [])
        try:
            value = self._single(field, typed)
            data.check(value)
        except ValueError as error:
            self.errors[name] = error.problems[0].message if isinstance(error, Invalid) else str(error)
            return UNSET
        return value

    def _look_over(self, field: Field, typed: Typed, name: str) -> None:
        """Finds the states within a group or a list that is left out."""
        if field.kind == "group":
            self._group(field, typed, name, _NOWHERE, UNSET, {})
            self._forget(name)
        for index, row in enumerate(typed if field.kind == "rows" else ()):
            self._look_over(field.row, row, inner_name(name, index))

    def _is_empty(self, field: Field, typed: Typed, first: Json) -> bool:
        """Whether a group or a list counts as not filled in. Its fields' defaults do not count."""
        if field.kind in ("group", "rows") and (first is UNSET or first is None):
            return is_untouched(field, typed, self.numbers)
        return is_blank(typed) and not (
            field.kind == "group" and first and typed == prefilled(field, self.numbers, first)
        )

    def _rows(self, row: Field, typed: Typed, name: str, path: Path, given: list[Json]) -> list[Json]:
        rows: list[Json] = []
        for index, each in enumerate(typed):
            first = given[index] if index < len(given) else UNSET
            as_given = first is not UNSET and not is_blank(each) and each == prefilled(row, self.numbers, first)
            if as_given or not is_empty_row(row, each, self.numbers):
                value = self._value(row, each, inner_name(name, index), (*path, len(rows)), first)
                rows.append(None if value is UNSET else value)
            else:
                self._look_over(row, each, inner_name(name, index))
        return rows

    def _group(self, field: Field, typed: Typed, name: str, path: Path, first: Json, beside: JsonObject) -> JsonObject:
        """Reads a group. A field whose condition does not apply is left out, with its errors."""

        def read(child: Field) -> Json:
            inner = inner_name(name, child.key)
            self._forget(inner)
            return self._value(child, typed[child.key], inner, (*path, child.key), member(first, child.key))

        def present(keys: set[str]) -> JsonObject:
            return {key: value for key, value in values.items() if key in keys and value is not UNSET}

        values = {child.key: read(child) for child in field.children}
        always = {child.key for child in field.children if not (child.cases or child.unless)}
        sometimes = [child for child in field.children if child.key not in always]
        touched = {child.key for child in sometimes if not is_untouched(child, typed[child.key], self.numbers)}
        touched |= {child.key for child in sometimes if member(first, child.key) is not UNSET}
        kept, meant = always | touched, touched | present(always).keys()
        for _round in range(_MOST_ROUNDS):
            known, before = beside | present(kept), kept
            asked = (child for child in sometimes if any(_applies(case, known, meant) for case in child.cases or [()]))
            kept = always | {child.key for child in asked if not cases.is_forbidden(child, known)}
            if kept == before:
                break
        for child in sometimes:
            if child.key not in kept:
                self._forget(inner_name(name, child.key))
            elif form := next((form for form in child.forms if _applies(form.cases[0], known, meant)), None):
                values[child.key] = read(form)
        for key, state in cases.states(field, beside | present(kept)).items():
            self.states[inner_name(name, key)] = state
        return present(kept)

    def _forget(self, name: str) -> None:
        for each in [each for each in self.errors if f"{each}.".startswith(f"{name}.")]:
            del self.errors[each]

    def _single(self, field: Field, typed: Typed) -> Json:
        if field.kind == "choices":
            return [_option(field, text) for text in typed]
        if field.kind == "files":
            return [files.read(text) for text in typed]
        if field.kind in times.KINDS:
            return times.read(field.kind, typed.strip())
        readers: dict[str, Callable[[str], Json]] = {
            "number": self.numbers.read_float,
            "integer": self.numbers.read_integer,
            "checkbox": bool,
            "choice": lambda text: _option(field, text),
            "date": _date,
            "file": files.read,
            "json": data.parse,
        }
        return readers.get(field.kind, str)(typed if field.read_only else typed.strip())


def _at(value: Json, path: Path) -> Json:
    for key in path:
        is_item = isinstance(key, int) and isinstance(value, list) and key < len(value)
        value = value[key] if is_item else member(value, key) if isinstance(key, str) else UNSET
    return value


def _applies(case: Case, value: JsonObject, meant: set[str]) -> bool:
    return all(each.holds(value) and not (each.own and each.own.isdisjoint(meant)) for each in case)


_READ_ANYWAY = object()
_NOWHERE = (*ROOT, 0)  # the path of what is not in the data, which is never a list


def _when_blank(field: Field, first: Json) -> Json:
    """The value of an emptied field. One with a default is not left out, as the default would come back."""
    insists = field.required or field.rules.get("default") is not None
    if field.kind == "checkbox":
        is_answer = "const" not in field.rules and not (field.read_only and first is UNSET)
        return False if field.required or is_answer else UNSET
    if first is None and allows_null(field.rules):
        return None
    if not field.required and ((first, field.kind) in (("", "text"), ("", "long_text")) or first == []):
        return first
    if not insists:
        return UNSET
    if field.kind in ("group", "rows", *SEVERAL):
        return _READ_ANYWAY
    if allows_null(field.rules):
        return None
    return "" if field.kind in ("text", "long_text") and not field.required else UNSET


def _option(field: Field, text: str) -> Json:
    """The value of the chosen option. A conditional field may be a text box, so a typed label counts too."""
    for value, label in field.options:
        if option_text(value) == text or (field.cases and text in (value, label)):
            return value
    raise ValueError(_("Choose one of the options."))


def _date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(_("Enter a date, like 2030-01-31.")) from None
