"""A form's controls as the templates render them: each field with its entered value and its error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _
from msgspec import UNSET

from workflows.forms import files, times, titles
from workflows.forms.cases import State
from workflows.forms.fields import UPLOADS, Field, outcome_label
from workflows.forms.reading import Reading
from workflows.forms.typed import Typed, inner_name, option_text
from workflows.language.data import as_text
from workflows.language.file_format import Limits, size_text
from workflows.language.limits import FILE_BYTES
from workflows.language.schema_cases import allows_null, types

_MOST_RADIO_BUTTONS = 4
_INPUT_TYPES = {"email": "email", "date": "date", "moment": "datetime-local", "time": "time"}


def element_id(name: str) -> str:
    return name.replace("%", "~")


@dataclass
class Control:
    field: Field
    name: str
    label: str
    typed: Typed
    errors: Mapping[str, str]
    reading: Reading  # of all that is typed
    around: tuple[str, ...] = ()  # the labels of the groups and rows that it is in

    @property
    def id(self) -> str:
        return element_id(self.name)

    @property
    def state(self) -> State:
        return self.reading.states.get(self.name) or State(required=self.field.required)

    @property
    def is_off(self) -> bool:
        return self.state.off and not any(self.faulty())

    @property
    def starts_live_form(self) -> bool:
        return not self.around and bool(self.reading.states)

    @property
    def computed(self) -> str:
        if (value := self.state.computed) is UNSET:
            return "—"
        value = titles.of_value(self.field, value, self.reading.numbers)
        if isinstance(value, bool):
            return _("Yes") if value else _("No")
        return self.reading.numbers.write(value) if isinstance(value, float) else as_text(value)

    @property
    def amount(self) -> "Control":
        return self.children[0] if self.children else self

    @property
    def currency(self) -> "Control | None":
        return self.children[1] if self.children else None

    @property
    def sections(self) -> list[tuple[str, list["Control"], bool]]:
        """A group's controls under their headings, each with whether all are off. One without any stands alone."""
        found: dict[object, list[Control]] = {}
        for place, child in enumerate(self.children):
            found.setdefault(child.field.section or place, []).append(child)
        return [(each[0].field.section, each, all(one.is_off for one in each)) for each in found.values()]

    @property
    def error(self) -> str | None:
        return self.errors.get(self.name)

    @property
    def help(self) -> str:
        outcomes = ", ".join(f"“{outcome_label(outcome)}”" for outcome in self.field.needed_for)
        needed = _("Required for %(outcomes)s.") % {"outcomes": outcomes} if outcomes else ""
        allowed = files.in_words(self.limits) if self.field.kind in UPLOADS and not self.field.read_only else ""
        return " ".join(filter(None, (self.field.rules.get("description"), allowed, needed)))

    @property
    def limits(self) -> Limits:
        return Limits.of(self.field.rules["items"] if self.field.kind == "files" else self.field.rules)

    @property
    def most_bytes(self) -> int:
        return min(self.limits.max_size or FILE_BYTES.value, FILE_BYTES.value)

    @property
    def most_bytes_text(self) -> str:
        return size_text(self.most_bytes)

    @property
    def uploaded(self) -> list[files.Shown]:
        return files.shown(self.typed)

    @property
    def full_label(self) -> str:
        return ", ".join(filter(None, (*self.around, self.label)))

    @property
    def is_time(self) -> bool:
        return self.field.kind in times.KINDS

    @property
    def text(self) -> str:
        return times.shown(self.field.kind, self.typed) if self.is_time else str(self.typed)

    @property
    def no_choice(self) -> str:
        if not self.field.options:
            return _("There is nothing to choose from")
        return _("Unknown") if "boolean" in types(self.field.rules) and allows_null(self.field.rules) else "—"

    @property
    def required(self) -> bool:
        return self.state.required and not (allows_null(self.field.rules) or self.field.read_only)

    @property
    def described_by(self) -> str:
        inner = [f"{part.id}:error" for part in self.children if part.error] if self.widget == "money" else []
        return " ".join([*(f"{self.id}:{part}" for part in ("help", "error") if getattr(self, part)), *inner])

    @property
    def widget(self) -> str:
        kind = self.field.kind
        if kind in UPLOADS:
            return "upload"
        if kind == "choice":
            is_short = 0 < len(self.field.options) <= _MOST_RADIO_BUTTONS
            return "options" if self.field.required and self.required and is_short else "select"
        if self.field.currencies and kind in ("group", "number", "integer"):
            return "money"
        if kind in ("long_text", "json") or (kind == "text" and "\n" in self.typed):
            return "textarea"
        return kind if kind in ("checkbox", "group", "rows", "computed") else {"choices": "options"}.get(kind, "input")

    @property
    def input_type(self) -> str:
        """The `type` of the input. Numbers use `text`, since a browser's number box drops what it cannot read."""
        return _INPUT_TYPES.get(self.field.kind, "text")

    @property
    def keypad(self) -> str | None:
        """The `inputmode` of the control. A phone's number pad has no minus sign."""
        lowest = max(self.field.rules.get(bound, -1) for bound in ("minimum", "exclusiveMinimum"))
        return {"number": "decimal", "integer": "numeric"}.get(self.field.kind) if lowest >= 0 else None

    @property
    def options(self) -> list[tuple[str, str, bool, bool]]:
        """Each option's value and label, whether it is chosen, and whether it is barred."""
        chosen = self.typed if self.field.kind == "choices" else [self.typed]
        texts = ((option_text(value), label) for value, label in self.field.options)
        return [(text, label, text in chosen, text in self.state.barred) for text, label in texts]

    @property
    def unsent(self) -> list[str]:
        """The values for hidden inputs: a browser omits disabled controls, yet they identify a row."""
        if not (self.field.read_only and self.field.in_row and self.widget in ("select", "options", "checkbox")):
            return []
        return list(self.typed) if self.field.kind == "choices" else [self.typed]

    @property
    def has_room(self) -> bool:
        return not self.field.read_only and bool(len(self.typed) < self.field.rules.get("maxItems", float("inf")))

    @cached_property
    def children(self) -> list["Control"]:
        if self.field.kind == "rows":
            label = self.field.row.label or _("Entry")
            return [self._inner(self.field.row, at, f"{label} {at + 1}") for at in range(len(self.typed))]
        return [self._inner(child, child.key, child.label) for child in self.field.children]

    def faulty(self) -> Iterator["Control"]:
        if self.error:
            yield self
        for child in self.children:
            yield from child.faulty()

    def _inner(self, field: Field, key: str | int, label: str) -> "Control":
        around = self.around if self.field.kind == "rows" and field.label else (*self.around, self.label)
        return Control(field, inner_name(self.name, key), label, self.typed[key], self.errors, self.reading, around)
