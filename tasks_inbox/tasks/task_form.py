"""A task's whole form: the fields for every outcome, and a section for each outcome that asks for more."""

import hashlib
from dataclasses import asdict, dataclass, replace

from django.http import QueryDict

from tasks_inbox.models import Task
from tasks_inbox.tasks import complete
from workflows.errors import Invalid
from workflows.forms import fields, reading, titles, typed
from workflows.forms.controls import Control
from workflows.forms.numbers import NumberStyle
from workflows.language.data import Json, JsonObject, encode
from workflows.language.schemas import Schema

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
        sections = {part.name: typed.posted(part.field, part.name, post, written) for part in self._sections}
        self.take_draft({"form": sections, "numbers": asdict(written)})

    def as_draft(self) -> JsonObject:
        return {"form": self.typed, "numbers": asdict(self.numbers), "outcomes": self.task.outcomes, "of": self._digest}

    def take_draft(self, draft: JsonObject) -> None:
        self.typed = self._carried(draft, self.untouched)

    def posted_on(self, shown: JsonObject, post: QueryDict) -> JsonObject:
        """What was posted, as a draft, from a page that showed the draft `shown` in the form as it was then."""
        written, sections = NumberStyle(**shown["numbers"]), {}
        outcomes = {f"data{place}": outcome for place, outcome in enumerate(shown["outcomes"])}
        for name, keys in shown["form"].items():
            own_last = sorted(self._sections, key=lambda part: part.outcome == outcomes.get(name))
            known = {child.key: child for part in own_last for child in part.field.children}
            group = replace(self._sections[0].field, children=[known[key] for key in keys if key in known])
            sections[name] = typed.posted(group, name, post, written)
        return {"form": sections}

    def take_changes(self, before: JsonObject, after: JsonObject) -> bool:
        """Takes what differs between two drafts. Returns whether the form is then just what `after` shows."""
        changes = after | {"form": typed.changes(before["form"], after["form"])}
        self.typed = self._carried(changes, self.typed)
        as_shown = self._carried(changes, self._carried(before, self.untouched))
        return bool(self.typed == as_shown and before["of"] == self._digest)

    @property
    def _digest(self) -> str:
        task = self.task
        asked = [task.form, task.outcome_forms, task.outcomes, task.defaults, task.payload]
        return hashlib.sha256(encode(asked)).hexdigest()

    def _carried(self, draft: JsonObject, onto: JsonObject) -> JsonObject:
        """Lays a draft over `onto`. A migration may have changed the form, and moved a field to another section."""
        old, outcomes = draft["form"], draft.get("outcomes", self.task.outcomes)
        by_outcome = {outcome: old.get(f"data{place}", {}) for place, outcome in enumerate(outcomes)}
        anywhere = {key: each for section in reversed(old.values()) for key, each in section.items()}
        written = NumberStyle(**draft["numbers"]) if "numbers" in draft else self.numbers
        return {
            part.name: typed.carried(
                part.field, anywhere | by_outcome.get(part.outcome, {}), written, self.numbers, onto[part.name]
            )
            for part in self._sections
        }

    def data_for(self, outcome: str) -> JsonObject | None:
        """The data for an outcome, or None if it is invalid. Then `errors` has every reason."""
        read = self._read(outcome)
        try:
            complete.accept(self.task, outcome, read.data, narrow=True)
        except Invalid as error:
            read.place(error.problems)
        self.errors = read.errors
        return None if self.errors else read.data

    def _read(self, outcome: str | None) -> reading.Reading:
        parts = [
            (each.name, each.field, self.typed[each.name]) for each in self._sections if each.outcome in (None, outcome)
        ]
        schemas = [Schema(form) for form in (self.task.form, self.task.outcome_forms.get(outcome)) if form]
        return reading.read(parts, schemas, self.task.defaults, self.numbers)

    def controls(self) -> list[tuple[str | None, Control]]:
        """Each section, with the outcome that it is for."""
        return [
            (
                part.outcome,
                Control(part.field, part.name, "", self.typed[part.name], self.errors, self._read(part.outcome)),
            )
            for part in self._sections
        ]

    def faulty(self) -> list[Control]:
        return [control for _, section in self.controls() for control in section.faulty()]

    @property
    def has_fields(self) -> bool:
        return any(part.field.children for part in self._sections)

    def holds_the_result(self) -> bool:
        """Whether what is typed gives the data that the task was completed with."""
        outcome = self.task.outcome or ""
        return (data := self.data_for(outcome)) is not None and complete.repeats(self.task, outcome, data)

    def result(self) -> Json:
        """The completed task's data, under the titles that the person saw."""
        parts = [part.field for part in self._sections if part.outcome in (None, self.task.outcome)]
        whole = replace(parts[0], children=[child for part in parts for child in part.children])
        return titles.of_value(whole, self.task.data, self.numbers)

    def readable(self) -> Json:
        parts = (titles.of_typing(part.field, self.typed[part.name]) for part in self._sections)
        return {label: value for part in parts for label, value in part.items()}
