"""A form sends what the person meant: its cases, fixed fields, nulls, times and drafts."""

import re
from html.parser import HTMLParser

import pytest
from django.http import QueryDict
from django.utils import timezone
from django.utils.http import urlencode

from tasks_inbox.models import Draft
from tests.tasks_inbox.helpers import one_task
from tests.tasks_inbox.test_forms import form_for, html
from workflows.forms.start_form import StartForm
from workflows.testing import Invalid, Sandbox


class Page(HTMLParser):
    """What a browser would send if nothing were touched."""

    def __init__(self, markup):
        super().__init__()
        self.sent, self.select = {}, None
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        said = dict(attributes)
        ticked = said.get("type") not in ("checkbox", "radio") or "checked" in said
        if tag == "select":
            self.select = None if "disabled" in said else said["name"]
        elif tag == "option" and "selected" in said and self.select:
            self.sent[self.select] = [said["value"]]
        elif tag == "input" and ticked and "disabled" not in said and "name" in said:
            self.sent.setdefault(said["name"], []).append(said.get("value", "on"))


def submit(schema, typed=None, defaults=None):
    """The data, or the errors. The portal's start form must give the same."""
    schema = {"properties": {}, **schema}
    sent = Page(html(form_for(defaults=defaults, **schema))).sent | (typed or {})
    form = form_for(sent=sent, defaults=defaults, **schema)
    start = StartForm(schema, QueryDict(urlencode(sent, doseq=True)), defaults=defaults)
    data = form.data_for("yes")
    assert start.read() == data or "read_only" in schema.get("$comment", "")
    return form.errors if data is None else data


def case(key, value, then, otherwise=None):
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": {"properties": then}} | (
        {"else": {"properties": otherwise}} if otherwise else {}
    )


VEHICLE = {"properties": {"kind": {"enum": ["Van", "Bike"]}}}
PARTS = VEHICLE | case("kind", "Van", {"part": {"enum": ["Door"]}}, {"part": {"enum": ["Chain"]}})
SIZES = VEHICLE | case("kind", "Van", {"size": {"type": "integer"}}, {"size": {"enum": ["S", "M"]}})
LOAD = {"load": {"type": "integer", "default": 900}, "cooled": {"type": "boolean"}}
LOADS = VEHICLE | case("kind", "Van", LOAD) | {"unevaluatedProperties": False}
CARD = {"required": ["by", "digits"], "properties": {"by": {"const": "Card"}, "digits": {"type": "string"}, **LOAD}}
PAYING = {"oneOf": [CARD, {"required": ["by"], "properties": {"by": {"const": "Cash"}}}]}
EITHER = {"anyOf": [{"properties": {"iban": {"type": "string"}}}, {"properties": {"bic": {"type": "string"}, **LOAD}}]}


@pytest.mark.parametrize(
    ("schema", "typed", "result"),
    [
        (PARTS, {"data.kind": '"Bike"', "data.part": '"Chain"'}, {"kind": "Bike", "part": "Chain"}),
        (
            PARTS,
            {"data.kind": '"Bike"', "data.part": '"Door"'},
            {"data.part": "This does not go with the other answers."},
        ),
        (SIZES, {"data.kind": '"Van"', "data.size": "3"}, {"kind": "Van", "size": 3}),
        (SIZES, {"data.kind": '"Bike"', "data.size": "M"}, {"kind": "Bike", "size": "M"}),
        (LOADS, {"data.kind": '"Bike"'}, {"kind": "Bike"}),
        (LOADS, {"data.kind": '"Bike"', "data.load": "much"}, {"kind": "Bike"}),
        (LOADS, {"data.kind": '"Van"'}, {"kind": "Van", "load": 900, "cooled": False}),
        (PAYING, {"data.by": '"Cash"'}, {"by": "Cash"}),
        (PAYING, {"data.by": '"Card"'}, {"data.digits": "This field is required."}),
        (PAYING, {}, {"data.by": "This field is required."}),
        (EITHER, {"data.iban": "DE1"}, {"iban": "DE1"}),
        (EITHER, {"data.bic": "B"}, {"bic": "B", "load": 900, "cooled": False}),
    ],
)
def test_only_the_case_that_applies_is_sent(schema, typed, result):
    assert submit(schema, typed) == result


def test_an_alternative_that_the_task_prefills_is_meant():
    assert submit(EITHER, defaults={"iban": "DE1"}) == {"iban": "DE1"}


def test_a_case_can_add_a_field_to_a_group_that_every_case_has():
    owner = {"properties": {"owner": {"properties": {"name": {"type": "string"}}}, **VEHICLE["properties"]}}
    schema = owner | case("kind", "Van", {"owner": {"required": ["vat"], "properties": {"vat": {"type": "string"}}}})
    typed = {"data.kind": '"Van"', "data.owner.name": "Al"}
    assert submit(schema, typed) == {"data.owner.vat": "This field is required."}
    assert submit(schema, typed | {"data.owner.vat": "1"})["owner"] == {"name": "Al", "vat": "1"}


def test_a_wrong_choice_in_a_closed_form_is_one_error():
    closed = PARTS | {"unevaluatedProperties": False}
    assert list(submit(closed, {"data.kind": '"Bike"', "data.part": '"Door"'})) == ["data.part"]


def test_the_page_offers_every_cases_choices_and_says_when_a_field_applies():
    assert all(f">{part}<" in html(form_for(**PARTS)) for part in ("Door", "Chain"))
    assert "Only if" not in html(form_for(**PARTS))
    assert "Only if Kind is Van." in html(form_for(**LOADS))


def test_what_was_not_touched_comes_back_as_it_was():
    properties = {
        "smoker": {"type": ["boolean", "null"]},
        "fee": {"type": ["number", "null"], "default": 12},
        "no": {"type": ["boolean", "null"]},
        "zero": {"type": "integer", "default": 5},
        "none": {"type": "array", "items": {"type": "string"}},
        "twice": {"type": "string", "format": "date-time"},
        "times": {"type": "array", "items": {"type": "string", "format": "date-time"}},
        "opens": {"type": "string", "format": "time"},
    }
    defaults = {"smoker": None, "fee": None, "no": False, "zero": 0, "none": [], "opens": "08:05:00.5+05:30"}
    defaults |= {"twice": "2032-11-07T06:20:00Z", "times": ["2032-05-05T12:00:09.250Z", "2032-05-05T12:00:09.750Z"]}
    with timezone.override("America/Chicago"):
        assert submit({"properties": properties}, defaults=defaults) == defaults
        edited = submit({"properties": properties}, {"data.twice": "2032-11-08T01:20", "data.no": ""}, defaults)
    assert (edited["twice"], "no" in edited) == ("2032-11-08T07:20:00Z", False)


@pytest.mark.parametrize(("zone", "stored"), [("UTC", "08:05:00Z"), ("Asia/Tokyo", "08:05:00+09:00")])
def test_a_time_is_stored_with_seconds_and_an_offset(zone, stored):
    schema = {"properties": {"at": {"type": "string", "format": "time"}}}
    with timezone.override(zone):
        assert submit(schema, {"data.at": "08:05"}) == submit(schema, {"data.at": "8:05"}) == {"at": stored}
        assert submit(schema, {"data.at": "08.05"}) == {"at": stored}
        assert submit(schema, {"data.at": "soon"}) == {"data.at": "Enter a time, like 08:05."}


PAYEE = {"title": "Payee", "required": ["name"], "properties": {"name": {"type": "string"}, **LOAD}}
OPTIONAL = {"properties": {"payee": PAYEE, "more": {"type": "array", "items": PAYEE}}}


def test_defaults_alone_make_neither_an_optional_group_nor_a_row():
    assert submit(OPTIONAL, {"data.more:row": "", "data.more.0.load": "900"}) == {}
    assert submit(OPTIONAL, {"data.payee.load": "5"}) == {"data.payee.name": "This field is required."}
    assert submit(OPTIONAL, {"data.payee.name": "Al"}) == {"payee": {"name": "Al", "load": 900, "cooled": False}}


def test_an_error_names_its_field_in_full_and_in_plain_words():
    line = {"title": "Line", "properties": {"amt": {"type": "number", "title": "Amount", "multipleOf": 0.01}}}
    sent = {"data.lines:row": ["", ""], "data.lines.0.amt": "19,99", "data.lines.1.amt": "0,125"}
    form = form_for({"lines": {"type": "array", "items": line}}, sent)
    assert form.data_for("yes") is None
    assert [(each.full_label, each.error) for each in form.faulty()] == [
        ("Line 2, Amount", "Enter at most 2 decimal places.")
    ]


FIXED = {"properties": {"limit": {"type": "integer", "readOnly": True}, "note": {"type": "string"}}}


def test_a_read_only_field_is_shown_and_keeps_its_value():
    assert re.search('value="200"[^>]* readonly', html(form_for(defaults={"limit": 200}, **FIXED)))
    assert submit(FIXED, {"data.limit": "7000"}, {"limit": 200}) == {"limit": 200}
    assert submit(FIXED, {"data.limit": "7000"}) == {}
    assert submit(FIXED | {"required": ["limit"]}, {"data.limit": "7"}) == {"limit": 7}


def test_rows_keep_their_read_only_values_when_one_is_removed():
    row = {"required": ["sku"], "properties": {"sku": {"enum": ["a", "b"], "readOnly": True}, "n": {"type": "integer"}}}
    schema = {"properties": {"rows": {"type": "array", "items": row}}, "$comment": "read_only"}
    defaults = {"rows": [{"sku": "a"}, {"sku": "b"}]}
    typed = {"remove_row": "data.rows.0", "data.rows.1.n": "2"}
    assert submit(schema, typed, defaults) == {"rows": [{"sku": "b", "n": 2}]}
    assert submit(schema, {"data.rows.1.sku": '"a"'}, defaults) == {"data.rows.1.sku": "This field cannot be changed."}


def test_read_only_holds_over_the_api_and_in_the_test_kit(api):
    task = one_task(api, form=FIXED, defaults={"limit": 200})
    refused = api.send("POST", f"/tasks/{task}/complete", {"data": {"limit": 7000}})
    assert (refused.status_code, refused.json()["errors"][0]["path"]) == (400, "data.limit")
    assert api.post(f"/tasks/{task}/complete", {"data": {}})["data"] == {"limit": 200}
    run = Sandbox({"id": "w", "steps": [{"id": "a", "kind": "task", "form": FIXED, "defaults": {"limit": 200}}]}).start(
        "w"
    )
    with pytest.raises(Invalid, match="cannot be changed"):
        run.task().complete(data={"limit": 7000})
    run.task().complete(data={"limit": 200.0})


def test_a_draft_survives_a_migration_and_another_locale(api):
    def version(**properties):
        form = {"properties": {"amount": {"type": "number"}, **properties}}
        return {"id": "w", "steps": [{"id": "a", "kind": "task", "form": form}]}

    api.post("/workflows", version(to={"type": "string"}))
    api.post("/workflows/w/publish")
    run, pages = api.start("w"), api.member("ann").pages()
    address = f"/inbox/tasks/{(task := api.task(run, 'a'))}/"
    pages.post(address, {"with_form": "", "data.amount": "1.234", "data.to": "Al"}, headers={"Accept-Language": "de"})
    api.post("/workflows", version(to=PAYEE, iban={"type": "string", "default": "DE"}))
    api.post("/workflows/w/publish")
    api.post(f"/runs/{run}/migrate")
    sent = Page(pages.get(address, headers={"Accept-Language": "en"}).text).sent
    assert (sent["data.amount"], sent["data.iban"]) == (["1234"], ["DE"])
    pages.post(address, sent | {"data.amount": "1.234", "outcome": "done"}, headers={"Accept-Language": "de"})
    assert (api.get(f"/tasks/{task}")["data"], Draft.objects.filter(task=task).count()) == (
        {"amount": 1.234, "iban": "DE"},
        0,
    )


def test_what_was_entered_is_shown_under_the_titles_that_were_seen(api):
    kind = {"title": "Sort of trip", "oneOf": [{"const": "K1", "title": "Abroad"}]}
    task = one_task(api, form={"properties": {"legs": {"type": "array", "items": {"properties": {"k": kind}}}}})
    api.post(f"/tasks/{task}/complete", {"data": {"legs": [{"k": "K1"}]}})
    page = api.pages().get(f"/inbox/tasks/{task}/").text
    assert ("Sort of trip" in page, ">Abroad<" in page) == (True, True)
