"""Answers under the titles that their form gives them, for a page that no longer shows the form."""

from dataclasses import dataclass

from workflows.forms import files, times
from workflows.forms.fields import UPLOADS, Field
from workflows.forms.numbers import NumberStyle
from workflows.forms.typed import Typed, is_blank, option_text
from workflows.language import money
from workflows.language.data import Json


@dataclass(frozen=True)
class Title:
    """Stands for a key. Two fields may have one title, and two groups may each have a field with one key."""

    key: str
    text: str


def of_value(field: Field, value: Json, numbers: NumberStyle) -> Json:
    """Stored data, in the form's order. What the form does not know comes last, as it is."""
    if found := money.split(field.rules, value):
        return f"{numbers.write(found[0], grouped=True, places=money.places(found[1]))} {found[1]}"
    if field.kind == "group" and isinstance(value, dict):
        known = {child.key: child for child in field.children if child.key in value}
        titled: Json = {Title(key, child.label): of_value(child, value[key], numbers) for key, child in known.items()}
        return titled | {key: each for key, each in value.items() if key not in known}
    if field.kind in ("rows", "choices") and isinstance(value, list):
        return [of_value(field.row if field.kind == "rows" else field, item, numbers) for item in value]
    options = (option for form in (field, *field.forms) for option in form.options)
    return next((label for option, label in options if option_text(option) == option_text(value)), value)


def of_typing(field: Field, typed: Typed) -> Json:
    """What was typed and not sent."""
    if field.kind == "group":
        filled = [child for child in field.children if not is_blank(typed[child.key])]
        return {Title(child.key, child.label): of_typing(child, typed[child.key]) for child in filled}
    if field.kind == "rows":
        return [of_typing(field.row, row) for row in typed if not is_blank(row)]
    if field.kind in ("choice", "choices"):
        chosen = typed if field.kind == "choices" else [typed]
        return ", ".join(label for value, label in field.options if option_text(value) in chosen)
    if field.kind in UPLOADS:
        return [each.value for each in files.shown(typed)]
    if field.kind in times.KINDS:
        return times.shown(field.kind, typed)
    return True if field.kind == "checkbox" else typed
