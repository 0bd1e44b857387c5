"""What is typed into a form: text for a control, a list for rows or several choices, and an object for a group."""

import json
from contextlib import suppress
from urllib.parse import quote

from django.http import QueryDict
from django.utils import timezone

from workflows.forms.fields import Field
from workflows.forms.numbers import NumberStyle
from workflows.language.data import Json, as_text, for_service, json_text
from workflows.language.durations import parse_timestamp

Typed = Json


def inner_name(name: str, key: str | int) -> str:
    return f"{name}.{quote(str(key), safe='').replace('.', '%2E')}"


def option_text(value: Json) -> str:
    """How an option travels through the browser. As JSON, so that `1` and `"1"` stay apart."""
    return json.dumps(for_service(value), sort_keys=True)


def prefilled(field: Field, value: Json, numbers: NumberStyle) -> Typed:
    """A new form, with the task's `defaults`, or else the schema's own."""
    value = field.rules.get("default") if value is None else value
    if field.kind == "group":
        given = value if isinstance(value, dict) else {}
        return {child.key: prefilled(child, given.get(child.key), numbers) for child in field.children}
    if field.kind == "rows":
        rows = [prefilled(field.row, item, numbers) for item in (value if isinstance(value, list) else [])]
        return rows or ([prefilled(field.row, None, numbers)] if field.required else [])
    if field.kind == "choices":
        return [option_text(item) for item in (value if isinstance(value, list) else [])]
    return "" if value is None else _text(field, value, numbers)


def _text(field: Field, value: Json, numbers: NumberStyle) -> str:
    if field.kind == "checkbox":
        return "on" if value is True else ""
    if field.kind == "choice":
        return option_text(value)
    if field.kind == "json":
        return json_text(value, indent=2)
    if field.kind in ("number", "integer") and type(value) in (int, float):
        return numbers.write(value)
    if field.kind == "moment":
        with suppress(ValueError, OverflowError):
            local = timezone.localtime(parse_timestamp(value)).replace(tzinfo=None)
            return local.isoformat(timespec="seconds" if local.second else "minutes")
    return as_text(value)


def posted(field: Field, name: str, post: QueryDict, numbers: NumberStyle) -> Typed:
    """What the browser sent, with the row added or removed whose button was pressed."""
    if field.kind == "group":
        return {child.key: posted(child, inner_name(name, child.key), post, numbers) for child in field.children}
    if field.kind == "rows":
        names = [inner_name(name, index) for index in range(len(post.getlist(name + ":row")))]
        rows = [posted(field.row, row, post, numbers) for row in names if row != post.get("remove_row")]
        return [*rows, prefilled(field.row, None, numbers)] if post.get("add_row") == name else rows
    if field.kind == "choices":
        return post.getlist(name)
    return str(post.get(name, "")).replace("\r\n", "\n")


def is_blank(typed: Typed) -> bool:
    if isinstance(typed, str):
        return not typed.strip()
    return all(map(is_blank, typed.values() if isinstance(typed, dict) else typed))


def readable(field: Field, typed: Typed) -> Json:
    """Under the labels that the person saw, for a page that no longer offers the form."""
    if field.kind == "group":
        filled = [child for child in field.children if not is_blank(typed[child.key])]
        return {child.label: readable(child, typed[child.key]) for child in filled}
    if field.kind == "rows":
        return [readable(field.row, row) for row in typed if not is_blank(row)]
    if field.kind in ("choice", "choices"):
        chosen = typed if field.kind == "choices" else [typed]
        return ", ".join(label for value, label in field.options if option_text(value) in chosen)
    return True if field.kind == "checkbox" else typed
