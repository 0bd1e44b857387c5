"""The form for a run's input, and for a simulated task."""

from django.http import QueryDict
from django.template.loader import render_to_string

from workflows.errors import Invalid
from workflows.forms import fields, typed
from workflows.forms.controls import Control
from workflows.forms.numbers import NumberStyle
from workflows.forms.reading import Reading
from workflows.language.data import JsonObject
from workflows.language.schemas import Schema

_NUMBERS = NumberStyle()


def has_fields(schema: JsonObject) -> bool:
    return bool(schema.keys() & {"properties", "$ref", "allOf", "oneOf", "anyOf"} and fields.draw(schema).children)


class StartForm:
    def __init__(
        self,
        schema: JsonObject,
        posted: QueryDict | None,
        name: str = "data",
        defaults: JsonObject | None = None,
        numbers: NumberStyle = _NUMBERS,
    ) -> None:
        self.name = name
        self.schema, self.field, self.reading = (
            Schema(schema, narrow=True),
            fields.draw(schema, defaults),
            Reading(numbers),
        )
        if posted is None:
            self.typed = typed.prefilled(self.field, numbers)
        else:
            self.typed = typed.posted(self.field, self.name, posted, numbers)

    def read(self) -> JsonObject | None:
        """What was entered. None if it is refused, and `html` then shows why."""
        data = self.reading.whole(self.field, self.typed, self.name, (self.name,), {})
        try:
            self.schema.accept(data, (self.name,))
        except Invalid as error:
            self.reading.place(error.problems)
        return None if self.reading.errors else data

    @property
    def control(self) -> Control:
        return Control(self.field, self.name, "", self.typed, self.reading.errors)

    def faulty(self) -> list[Control]:
        return list(self.control.faulty())

    def html(self) -> str:
        whole = Control(self.field, self.name, "Input", self.typed, self.reading.errors)
        return render_to_string("forms/control.html", {"control": whole})
