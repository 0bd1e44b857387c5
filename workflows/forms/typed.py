"""What is typed into a form: text for a control, a list for rows or several choices, and an object for a group."""

import json
from contextlib import suppress
from urllib.parse import quote

from django.http import QueryDict
from msgspec import UNSET

from workflows.forms import times
from workflows.forms.fields import SEVERAL, Field
from workflows.forms.numbers import NumberStyle
from workflows.language import money
from workflows.language.data import Json, as_text, for_service, json_text
from workflows.language.schema_cases import allows_null
from workflows.language.task_data import member

Typed = Json


def inner_name(name: str, key: str | int) -> str:
    return f"{name}.{quote(str(key), safe='').replace('.', '%2E')}"


def option_text(value: Json) -> str:
    """An option's value in the HTML. It is JSON, so that `1` and `"1"` stay apart."""
    return json.dumps(for_service(value), sort_keys=True)


def first_value(field: Field, given: Json) -> Json:
    """A field's initial value. `given` is what the task's `defaults` have for a row, or for a field in one."""
    return field.start if given is UNSET or (given is None and not allows_null(field.rules)) else given


def prefilled(field: Field, numbers: NumberStyle, given: Json = UNSET) -> Typed:
    """A new form, with the task's `defaults`, or else the schema's own."""
    value = first_value(field, given)
    items = value if isinstance(value, list) else []
    if field.kind == "group":
        return {child.key: prefilled(child, numbers, member(value, child.key)) for child in field.children}
    if field.kind == "rows":
        rows = [prefilled(field.row, numbers, item) for item in items]
        return rows or ([prefilled(field.row, numbers)] if field.required and value is UNSET else [])
    if field.kind in SEVERAL:
        return [option_text(item) for item in items]
    return "" if value is None or value is UNSET else _text(field, value, numbers)


def _text(field: Field, value: Json, numbers: NumberStyle) -> str:
    if field.kind == "checkbox":
        return "on" if value is True else ""
    if field.kind in ("choice", "file"):
        return option_text(value)
    if field.kind == "json":
        return json_text(value, indent=2)
    if field.kind in ("number", "integer") and type(value) in (int, float):
        places = min(map(money.places, field.currencies), default=0) if field.kind == "number" else 0
        return numbers.write(value, places=places)
    return as_text(value)


def posted(field: Field, name: str, post: QueryDict, numbers: NumberStyle) -> Typed:
    """What the browser sent, with the row added or removed whose button was pressed."""
    if field.read_only and not field.in_row:
        return prefilled(field, numbers)
    if field.kind == "group":
        return {child.key: posted(child, inner_name(name, child.key), post, numbers) for child in field.children}
    if field.kind == "rows":
        names = [inner_name(name, index) for index in range(len(post.getlist(name + ":row")))]
        rows = [posted(field.row, row, post, numbers) for row in names if row != post.get("remove_row")]
        return [*rows, prefilled(field.row, numbers)] if post.get("add_row") == name else rows
    if field.kind in SEVERAL:
        return post.getlist(name)
    text = str(post.get(name, "")).replace("\r\n", "\n")
    return times.entered(field.kind, text, str(post.get(name + ":was", ""))) if field.kind in times.KINDS else text


def changes(before: Typed, after: Typed) -> Typed:
    """`after`, with None for each control or list that is as it was. What `before` lacks is left out."""
    if isinstance(before, dict) and isinstance(after, dict):
        return {key: changes(before[key], each) for key, each in after.items() if key in before}
    return None if after == before else after


def carried(field: Field, old: Typed, before: NumberStyle, numbers: NumberStyle, onto: Typed) -> Typed:
    """Adapts earlier input to the form as it is now. Its fields or the person's number style may have changed.

    Where the input has nothing for a field, that keeps what it has in `onto`.
    """
    shape = dict if field.kind == "group" else list if field.kind in ("rows", *SEVERAL) else str
    if not isinstance(old, shape) or (field.read_only and not field.in_row):
        return onto
    return _carried_over(field, old, before, numbers, onto)


def _carried_over(field: Field, old: Typed, before: NumberStyle, numbers: NumberStyle, onto: Typed) -> Typed:
    if field.kind == "group":
        return {each.key: carried(each, old.get(each.key), before, numbers, onto[each.key]) for each in field.children}
    if field.kind == "rows":
        return [carried(field.row, row, before, numbers, prefilled(field.row, numbers)) for row in old]
    if field.kind in SEVERAL:
        return [text for text in old if isinstance(text, str)]
    if field.kind in ("number", "integer") and before != numbers:
        with suppress(ValueError):
            return f"{before.read(old):f}".replace(".", numbers.decimal)
    if field.kind == "choice" and old == "on":  # it was a checkbox
        return option_text(True)
    return "" if field.kind == "checkbox" and old == option_text(False) else old


def is_untouched(field: Field, typed: Typed, numbers: NumberStyle) -> bool:
    """Whether it holds nothing but what it would start with."""
    if field.kind == "group":
        return all(is_untouched(child, typed[child.key], numbers) for child in field.children)
    if typed == prefilled(field, numbers):
        return True
    if field.kind == "rows":
        return all(is_empty_row(field.row, row, numbers) for row in typed)
    return field.kind != "checkbox" and is_blank(typed)


def is_empty_row(field: Field, typed: Typed, numbers: NumberStyle) -> bool:
    """Whether a row was left unfilled. One whose every field has a default counts as filled."""
    if field.kind != "group":
        return is_blank(typed)
    return is_untouched(field, typed, numbers) and _has_gap(field, typed)


def _has_gap(field: Field, typed: Typed) -> bool:
    if field.kind == "group":
        return any(_has_gap(child, typed[child.key]) for child in field.children)
    return is_blank(typed) and field.start is UNSET and field.kind != "computed"


def is_blank(typed: Typed) -> bool:
    if isinstance(typed, str):
        return not typed.strip()
    return all(map(is_blank, typed.values() if isinstance(typed, dict) else typed))
