"""Forms, without a database: what a schema draws, and what is made of the typing."""

from datetime import date
from typing import Literal

import pytest
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.http import urlencode
from pydantic import BaseModel, Field

from tasks_inbox.models import Task
from tasks_inbox.pages.base import NUMBER_STYLES
from tasks_inbox.tasks.task_form import TaskForm


def form_for(properties, sent=None, *, defaults=None, outcome_forms=None, **schema):
    form = {"type": "object", "properties": properties, **schema}
    task = Task(form=form, outcomes=["yes", "no"], outcome_forms=outcome_forms or {}, defaults=defaults or {})
    drawn = TaskForm(task, NUMBER_STYLES[","])
    if sent is not None:
        drawn.take(QueryDict(urlencode(sent, doseq=True)))
    return drawn


def html(form):
    controls = [control for _, section in form.controls() for control in section.children]
    return "".join(render_to_string("forms/control.html", {"control": control}) for control in controls)


@pytest.mark.parametrize(
    ("schema", "markup", "typed", "value"),
    [
        ({"type": "string"}, 'type="text"', " Infinity Ltd ", "Infinity Ltd"),
        ({"type": "string", "format": "textarea"}, "<textarea", "a\r\nb", "a\nb"),
        ({"type": "string", "maxLength": 2000}, "<textarea", "a", "a"),
        ({"type": "string", "format": "email"}, 'type="email"', "a@example.com", "a@example.com"),
        ({"type": "string", "format": "date"}, 'type="date"', "2030-01-31", "2030-01-31"),
        ({"type": "string", "format": "date-time"}, "datetime-local", "2030-01-31T10:00", "2030-01-31T09:00:00Z"),
        ({"type": "number", "minimum": 0}, 'inputmode="decimal"', "1.000,5", 1000.5),
        ({"type": ["integer", "null"]}, 'type="text"', "-7", -7),
        ({"type": "boolean"}, 'type="checkbox"', "on", True),
        ({"enum": [1, "1"]}, "<select", '"1"', "1"),
        ({"oneOf": [{"const": 1, "title": "Low"}, {"const": 2, "title": "High"}]}, ">High<", "2", 2),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, 'type="checkbox"', ['"a"', '"b"'], ["a", "b"]),
        ({"type": "object"}, "(JSON)", '{"any": [1]}', {"any": [1]}),
    ],
)
def test_each_kind_has_its_control_and_gives_its_type(schema, markup, typed, value):
    with timezone.override("Europe/Berlin"):
        form = form_for({"x": schema}, {"data.x": typed})
        assert markup in html(form)
        assert form.data_for("yes") == {"x": value}
        assert form_for({"x": schema}, defaults={"x": value}).data_for("yes") == {"x": value}


@pytest.mark.parametrize(
    ("schema", "typed", "error"),
    [
        ({"type": "number", "exclusiveMinimum": 0.5}, "0", "Enter more than 0,5."),
        ({"type": "string", "format": "email"}, "a", "Enter an e-mail address"),
        ({"type": "string", "format": "date"}, "31/1", "Enter a date"),
        ({"type": "string", "format": "date-time"}, "2030-10-27T02:30", "The clocks change"),
        ({"type": "string", "format": "date-time"}, "0001-01-01T00:00", "Enter a date and a time"),
        ({"type": "string"}, "a\0", "Text cannot hold a NUL"),
        ({"type": "string"}, " ", "This field is required."),
        ({"enum": ["a"]}, "b", "Choose one of the options."),
        ({"const": True}, "", "Tick this box"),
        ({"type": "object"}, "{", "This is not JSON"),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, '{"a": ""}', 'a: "" is not of type'),
    ],
)
def test_an_error_stands_beside_its_field_and_the_typing_stays(schema, typed, error):
    with timezone.override("Europe/Berlin"):
        form = form_for({"x": schema}, {"data.x": typed}, required=["x"])
        assert form.data_for("yes") is None
    assert (list(form.errors), form.errors["data.x"][: len(error)]) == (["data.x"], error)
    assert form.typed == {"data": {"x": typed}}


LINES = {"lines": {"type": "array", "items": {"properties": {"n": {"type": "integer", "minimum": 1}}}}}
THREE_ROWS = {"data.lines:row": [""] * 3, "data.lines.0.n": "4", "data.lines.2.n": "0"}


def test_a_blank_row_is_left_out_and_an_error_still_finds_its_own_row():
    form = form_for(LINES, THREE_ROWS)
    assert (form.data_for("yes"), form.errors) == (None, {"data.lines.2.n": "Enter 1 or more."})


def test_rows_are_added_and_removed():
    removed = form_for(LINES, {**THREE_ROWS, "remove_row": "data.lines.2"})
    assert removed.data_for("yes") == {"lines": [{"n": 4}]}
    added = form_for(LINES, {**THREE_ROWS, "add_row": "data.lines"})
    assert [row["n"] for row in added.typed["data"]["lines"]] == ["4", "", "0", ""]


def test_an_outcome_asks_for_its_own_fields_only():
    further = {"no": {"required": ["note", "why"], "properties": {"why": {"type": "integer"}}}}
    form = form_for({"note": {"type": "string"}}, {"data1.why": "x"}, outcome_forms=further)
    assert form.data_for("yes") == {}
    assert (form.data_for("no"), sorted(form.errors)) == (None, ["data.note", "data1.why"])
    assert "Required for “No”." in html(form)


def test_emptying_a_field_does_not_bring_its_default_back():
    properties = {"text": {"type": "string", "default": "x"}, "on": {"type": "boolean", "default": True}}
    assert form_for(properties).data_for("yes") == {"text": "x", "on": True}
    assert form_for(properties, {}).data_for("yes") == {"text": "", "on": False}


def test_keys_with_dots_stay_apart():
    properties = {"a.b": {"type": "string"}, "a": {"properties": {"b": {"type": "string"}}}}
    assert form_for(properties, {"data.a%2Eb": "1", "data.a.b": "2"}).data_for("yes") == {"a.b": "1", "a": {"b": "2"}}


def test_a_pydantic_models_schema_is_drawn_through_its_references():
    class Address(BaseModel):
        town: str = Field(min_length=2)

    class Move(BaseModel):
        kind: Literal["home", "office"]
        on: date | None
        boxes: int | None = Field(None, ge=1)
        to: Address | None = None

    schema = Move.model_json_schema()
    blank = {"on": None, "boxes": None, "to": None}
    assert form_for(sent={"data.kind": '"home"'}, **schema).data_for("yes") == {"kind": "home", **blank}
    form = form_for(sent={"data.kind": '"home"', "data.boxes": "0", "data.to.town": "X"}, **schema)
    assert form.data_for("yes") is None
    assert form.errors == {"data.boxes": "Enter 1 or more.", "data.to.town": "Enter at least 2 characters."}


def test_a_recursive_schema_ends_in_json():
    form = form_for({"child": {"$ref": "#"}})
    assert (html(form).count("(JSON)"), form.data_for("yes")) == (1, {})


def test_a_field_that_only_some_cases_need_is_drawn():
    case = {"if": {"required": ["abroad"]}, "then": {"required": ["iban"], "properties": {"iban": {"type": "string"}}}}
    assert form_for({"abroad": {"type": "string"}}, {}, **case).data_for("yes") == {}
    form = form_for({"abroad": {"type": "string"}}, {"data.abroad": "FR"}, **case)
    assert (form.data_for("yes"), form.errors) == (None, {"data.iban": "This field is required."})
