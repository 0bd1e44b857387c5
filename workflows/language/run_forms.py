"""The parts of a task's form that its run gives when the task opens: `choices`, and a `currency`."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

from workflows.language import data, money, schema_parts, values
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Path

MOST_CHOICES = 5_000

Evaluate = Callable[[str, Json, Callable[[Json], Json]], Json]  # takes a name, a value, and what converts the result


def templates(form: JsonObject) -> Iterator[tuple[Path, JsonObject, str]]:
    """The path, the schema and the keyword of each value that the run gives."""
    for path, part in schema_parts.parts(form):
        if values.is_template(part.get("choices")):
            yield path, part, "choices"
        if money.is_money(part) and any(values.templates(part["currency"], ())):
            yield path, part, "currency"


def rendered(form: JsonObject, evaluate: Evaluate) -> JsonObject:
    """The form with those values filled in. Choices become JSON Schema's own, so every client is held to them."""
    if b"${" not in data.encode(form):
        return form
    form = copy.deepcopy(form)
    for _, part, keyword in list(templates(form)):
        if keyword == "currency":
            part[keyword] = evaluate(keyword, part[keyword], partial(money.to_currencies, part))
        else:
            _offer(part, evaluate(keyword, part.pop(keyword), _to_choices))
    return form


def _offer(part: JsonObject, choices: list[JsonObject]) -> None:
    if _has_type(part, "array"):
        part = part.setdefault("items", {})
    empty = [None] if _has_type(part, "null") else []
    if any("title" in choice for choice in choices):
        part["oneOf"] = choices + [{"type": "null"} for _ in empty]
    else:
        part["enum"] = [choice["const"] for choice in choices] + empty


def _has_type(part: JsonObject, name: str) -> bool:
    return name in (named if isinstance(named := part.get("type"), list) else [named])


def _to_choices(given: Json) -> list[JsonObject]:
    """Of two choices with one value, the first is kept."""
    if not isinstance(given, list):
        raise ValueError(f"It must be a list, not {data.type_name(given)}.")
    if len(given) > MOST_CHOICES:
        raise ValueError(f"It has {len(given):,} choices, and a field offers at most {MOST_CHOICES:,}.")
    found: dict[tuple[bool, Json], JsonObject] = {}
    for number, item in enumerate(given, 1):
        value, label = (item.get("value"), item.get("label")) if isinstance(item, dict) else (item, None)
        if not isinstance(value, str | int | float):
            raise ValueError(
                f"Choice {number} must be a text, a number, or an object with such a `value` and a `label`."
            )
        title = {} if label is None else {"title": data.as_text(label)}
        found.setdefault((isinstance(value, bool), value), {"const": value, **title})
    return list(found.values())
