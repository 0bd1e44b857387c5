"""The portal's form for a run's input. It is drawn by the inbox's code, which `workflows` may not import."""

from django.http import QueryDict
from django.template.loader import render_to_string

from tasks_inbox.forms import fields, typed
from tasks_inbox.forms.controls import Control
from tasks_inbox.forms.numbers import NumberStyle
from tasks_inbox.forms.reading import Reading
from workflows.errors import Invalid
from workflows.language.data import JsonObject
from workflows.language.schemas import Schema

_NAME = "data"
_NUMBERS = NumberStyle()


class StartForm:
    def __init__(self, schema: JsonObject, posted: QueryDict | None) -> None:
        self.schema, self.field, self.reading = Schema(schema), fields.draw(schema), Reading(_NUMBERS)
        if posted is None:
            self.typed = typed.prefilled(self.field, None, _NUMBERS)
        else:
            self.typed = typed.posted(self.field, _NAME, posted, _NUMBERS)

    def read(self) -> JsonObject | None:
        data = self.reading.value(self.field, self.typed, _NAME, (_NAME,)) or {}
        try:
            self.schema.accept(data, (_NAME,))
        except Invalid as error:
            for problem in error.problems:
                self.reading.place(problem)
        return None if self.reading.errors else data

    def html(self) -> str:
        whole = Control(self.field, _NAME, "Input", self.typed, self.reading.errors)
        return render_to_string("inbox/form/control.html", {"control": whole})
