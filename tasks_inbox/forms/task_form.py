"""A task's whole form: the fields for every outcome, and a section for each outcome that asks for more."""

from dataclasses import dataclass, replace

from django.http import QueryDict

from tasks_inbox import complete
from tasks_inbox.forms import fields, typed
from tasks_inbox.forms.controls import Control
from tasks_inbox.forms.numbers import NumberStyle
from tasks_inbox.forms.reading import Reading
from tasks_inbox.models import Task
from workflows.errors import Invalid
from workflows.language.data import JsonObject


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
        asked = {child.key for child in common.field.children}
        for place, outcome in enumerate(task.outcomes):
            further = fields.draw(task.outcome_forms.get(outcome))
            if children := [child for child in further.children if child.key not in asked]:
                self._sections.append(_Section(f"data{place}", outcome, replace(further, children=children)))
        self.untouched = {part.name: typed.prefilled(part.field, task.defaults, numbers) for part in self._sections}
        self.typed: JsonObject = self.untouched

    def take(self, post: QueryDict) -> None:
        self.typed = {part.name: typed.posted(part.field, part.name, post, self.numbers) for part in self._sections}

    def data_for(self, outcome: str) -> JsonObject | None:
        """None if it is refused. Then `errors` has every reason."""
        reading, data = Reading(self.numbers), {}
        for part in self._sections:
            if part.outcome in (None, outcome):
                data |= reading.value(part.field, self.typed[part.name], part.name, ("data",)) or {}
        try:
            complete.accept(self.task, outcome, data)
        except Invalid as error:
            for problem in error.problems:
                reading.place(problem)
        self.errors = reading.errors
        return None if self.errors else data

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
