"""A task's whole form: the fields for every outcome, and a section for each outcome that asks for more."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from django.http import QueryDict

from tasks_inbox import complete
from tasks_inbox.models import Task
from workflows.errors import Invalid
from workflows.forms import fields, typed
from workflows.forms.controls import Control
from workflows.forms.numbers import NumberStyle
from workflows.forms.reading import Reading
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Problem
from workflows.language.schemas import Schema


@dataclass
class _Section:
    name: str
    outcome: str | None
    field: fields.Field


class TaskForm:
    def __init__(self, task: Task, numbers: NumberStyle) -> None:
        self.task, self.numbers = task, numbers
        self.errors: dict[str, str] = {}
        self._sections = [common := _Section("data", None, fields.draw(task.form))]
        asked = {child.key: child for child in common.field.children}
        for place, outcome in enumerate(task.outcomes):
            further = fields.draw(task.outcome_forms.get(outcome))
            for child in further.children:
                if child.required and child.key in asked and not asked[child.key].required:
                    asked[child.key].needed_for.append(outcome)
            if children := [child for child in further.children if child.key not in asked]:
                self._sections.append(_Section(f"data{place}", outcome, replace(further, children=children)))
        self.untouched = {part.name: typed.prefilled(part.field, task.defaults, numbers) for part in self._sections}
        self.typed: JsonObject = self.untouched

    def take(self, post: QueryDict) -> None:
        self.typed = {part.name: typed.posted(part.field, part.name, post, self.numbers) for part in self._sections}

    def data_for(self, outcome: str) -> JsonObject | None:
        """None if it is refused. Then `errors` has every reason."""
        reading = Reading(self.numbers)
        data: JsonObject = {}
        for part in self._sections:
            if part.outcome in (None, outcome):
                data |= reading.value(part.field, self.typed[part.name], part.name, ("data",))
        try:
            complete.accept(self.task, outcome, data)
        except Invalid as error:
            for problem in self._precise(error.problems, outcome, data):
                reading.place(problem)
        self.errors = reading.errors
        return None if self.errors else data

    def _precise(self, problems: Iterable[Problem], outcome: str, data: JsonObject) -> Iterator[Problem]:
        """Of a value that may also be null, the validator says only that it fits neither case."""
        inner: list[Problem] = []
        for form in filter(None, (self.task.form, self.task.outcome_forms.get(outcome))):
            with suppress(Invalid):
                inner += Schema(_null_first(form)).problems(data, ("data",))
        for problem in problems:
            within = [each for each in inner if each.path[: len(problem.path)] == problem.path]
            yield from within if problem.code == "anyOf" and within else [problem]

    def controls(self) -> list[tuple[str | None, Control]]:
        """Each section, with the outcome that it is for."""
        return [
            (part.outcome, Control(part.field, part.name, "", self.typed[part.name], self.errors))
            for part in self._sections
        ]

    def faulty(self) -> list[Control]:
        return [control for _, section in self.controls() for control in section.faulty()]

    def labels(self) -> dict[str, str]:
        return {child.key: child.label for part in self._sections for child in part.field.children}

    def readable(self) -> JsonObject:
        parts = (typed.readable(part.field, self.typed[part.name]) for part in self._sections)
        return {label: value for part in parts for label, value in part.items()}


def _null_first(schema: Json) -> Json:
    """The same schema, with "this or null" written as "unless it is null, this"."""
    if isinstance(schema, list):
        return [_null_first(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    rewritten = {key: _null_first(inner) for key, inner in schema.items()}
    cases = rewritten.get("anyOf")
    if isinstance(cases, list) and len(cases) == 2 and fields.NULL in cases and "if" not in rewritten:
        del rewritten["anyOf"]
        cases.remove(fields.NULL)
        rewritten |= {"if": fields.NULL, "else": cases[0]}
    return rewritten
