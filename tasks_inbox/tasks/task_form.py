"""A task's whole form: the fields for every outcome, and a section for each outcome that asks for more."""

from dataclasses import asdict, dataclass, replace

from django.http import QueryDict

from tasks_inbox.models import Task
from tasks_inbox.tasks import complete
from workflows.errors import Invalid
from workflows.forms import fields, typed
from workflows.forms.controls import Control
from workflows.forms.numbers import NumberStyle
from workflows.forms.reading import Reading
from workflows.language.data import Json, JsonObject

_STYLES = [NumberStyle(decimal, group) for decimal, group in (".,", ",.", ". ", ", ")]


@dataclass
class _Section:
    name: str
    outcome: str | None
    field: fields.Field


class TaskForm:
    def __init__(self, task: Task, numbers: NumberStyle) -> None:
        self.task, self.numbers = task, numbers
        self.errors: dict[str, str] = {}
        self._sections = [common := _Section("data", None, fields.draw(task.form, task.defaults))]
        asked = {child.key: child for child in common.field.children}
        for place, outcome in enumerate(task.outcomes):
            further = fields.draw(task.outcome_forms.get(outcome), task.defaults)
            for child in further.children:
                if child.required and child.key in asked and not asked[child.key].required:
                    asked[child.key].needed_for.append(outcome)
            if children := [child for child in further.children if child.key not in asked]:
                self._sections.append(_Section(f"data{place}", outcome, replace(further, children=children)))
        self.untouched = {part.name: typed.prefilled(part.field, numbers) for part in self._sections}
        self.typed: JsonObject = self.untouched

    def take(self, post: QueryDict) -> None:
        """Reads a posted form. It names the number style that it used, which may since have changed in another tab."""
        written = next((style for style in _STYLES if style.example == post.get("numbers")), self.numbers)
        self._carry({part.name: typed.posted(part.field, part.name, post, written) for part in self._sections}, written)

    def as_draft(self) -> JsonObject:
        return {"form": self.typed, "numbers": asdict(self.numbers), "outcomes": self.task.outcomes}

    def take_draft(self, draft: JsonObject) -> None:
        """Loads a draft. A migration may since have changed the form, and moved a field to another section."""
        old, outcomes = draft["form"], draft.get("outcomes", self.task.outcomes)
        by_outcome = {outcome: old.get(f"data{place}", {}) for place, outcome in enumerate(outcomes)}
        anywhere = {key: each for section in reversed(old.values()) for key, each in section.items()}
        sections = {part.name: anywhere | by_outcome.get(part.outcome, {}) for part in self._sections}
        self._carry(sections, NumberStyle(**draft["numbers"]) if "numbers" in draft else self.numbers)

    def _carry(self, sections: JsonObject, written: NumberStyle) -> None:
        self.typed = {
            part.name: typed.carried(part.field, sections[part.name], written, self.numbers) for part in self._sections
        }

    def data_for(self, outcome: str) -> JsonObject | None:
        """The data for an outcome, or None if it is invalid. Then `errors` has every reason."""
        reading = Reading(self.numbers)
        data: JsonObject = {}
        for part in self._sections:
            if part.outcome in (None, outcome):
                data |= reading.whole(part.field, self.typed[part.name], part.name, ("data",), data)
        try:
            complete.accept(self.task, outcome, data, narrow=True)
        except Invalid as error:
            reading.place(error.problems)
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
        """The fields' labels by key, at any depth. Of two fields with one key, the outer one wins."""
        found = [child for part in self._sections for child in part.field.children]
        for field in found:
            found += field.children
        return {field.key: field.label for field in reversed(found)}

    def titled(self, data: JsonObject) -> Json:
        """The data with each choice replaced by the title that the person saw."""
        for part in self._sections:
            data = typed.titled(part.field, data)
        return data

    def readable(self) -> JsonObject:
        parts = (typed.readable(part.field, self.typed[part.name]) for part in self._sections)
        return {label: value for part in parts for label, value in part.items()}
