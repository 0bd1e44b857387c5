"""A form's controls as the templates render them: each field with its entered value and its error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _

from workflows.forms import files, times
from workflows.forms.fields import UPLOADS, Field, outcome_label
from workflows.forms.typed import Typed, inner_name, option_text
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
    around: tuple[str, ...] = ()  # the labels of the groups and rows that it is in

    @property
    def id(self) -> str:
        return element_id(self.name)

    @property
    def error(self) -> str | None:
        return self.errors.get(self.name)

    @property
    def help(self) -> str:
        outcomes = ", ".join(f"“{outcome_label(outcome)}”" for outcome in self.field.needed_for)
        needed = _("Required for %(outcomes)s.") % {"outcomes": outcomes} if outcomes else ""
        allowed = files.in_words(self.limits) if self.field.kind in UPLOADS and not self.field.read_only else ""
        return " ".join(filter(None, (self.field.rules.get("description"), allowed, self.field.only_if, needed)))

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
        return _("Unknown") if "boolean" in types(self.field.rules) and allows_null(self.field.rules) else "—"

    @property
    def required(self) -> bool:
        return self.field.required and not (allows_null(self.field.rules) or self.field.read_only)

    @property
    def described_by(self) -> str:
        return " ".join(f"{self.id}:{part}" for part in ("help", "error") if getattr(self, part))

    @property
    def widget(self) -> str:
        kind = self.field.kind
        if kind in UPLOADS:
            return "upload"
        if kind == "choice":
            return "options" if self.required and len(self.field.options) <= _MOST_RADIO_BUTTONS else "select"
        if kind in ("long_text", "json") or (kind == "text" and "\n" in self.typed):
            return "textarea"
        return {"choices": "options", "checkbox": kind, "group": kind, "rows": kind}.get(kind, "input")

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
    def options(self) -> list[tuple[str, str, bool]]:
        chosen = self.typed if self.field.kind == "choices" else [self.typed]
        return [(option_text(value), label, option_text(value) in chosen) for value, label in self.field.options]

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
        return Control(field, inner_name(self.name, key), label, self.typed[key], self.errors, around)
