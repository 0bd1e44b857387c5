"""Conditional fields, money, computed values and choices: the API and the test kit hold data to what the page does."""

import re
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from tests.connectors.support import connect
from tests.replay.test_export import execute, exported
from tests.support.service import Answer
from tests.tasks_inbox.test_form_cases import PAYING, case, submit
from tests.tasks_inbox.test_forms import form_for, html
from workflows import sdk
from workflows.forms import examples
from workflows.testing import HOLD, Invalid, Sandbox

PAGE = (Path(__file__).parents[2] / "docs/authors/forms.md").read_text(encoding="utf-8")
(EXPENSES,) = re.findall(r"^```yaml\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
CENTRES = [{"code": "C1", "name": "Workshop"}, {"code": "C2", "name": "Yard"}]
EUR = {"type": "number", "format": "money", "currency": "EUR"}


def open_expenses(api, service, *failures):
    connect(api, "http", {"base_url": service.url}, name="erp")
    service.answer("/cost-centres", *failures, Answer(body=CENTRES))
    run = api.run(EXPENSES)
    api.settled(run)
    return run


def flow(form, **step):
    return {"id": "w", "steps": [{"id": "a", "kind": "task", "form": form, "set": {"got": "${ result.data }"}, **step}]}


def stored(form, data, given=None, **step):
    """What a task keeps of the data, or the paths and codes of its problems."""
    run = Sandbox(flow(form, **step)).start("w", given)
    try:
        run.task().complete(data=data)
    except Invalid as error:
        return [(".".join(map(str, problem.path[1:])), problem.code) for problem in error.problems]
    return run.output["got"]


def test_the_documented_form_holds_a_program_to_its_rules(api, service):
    run = open_expenses(api, service)
    address = f"/tasks/{api.task(run, 'enter')}/complete"
    data = {"centre": "C2", "lines": [{"price": 19.99, "count": 3, "cost": 1}, {"price": 0.1}], "paid_by": "cash"}
    for wrong, path in (
        ({"centre": "C3"}, "centre"),
        ({"paid_by": "transfer"}, "iban"),
        ({"lines": [{"price": 1000}], "total": 1}, "reason"),
        ({"lines": [{"price": 0.001}]}, "lines[0].price"),
        ({"advance": {"amount": 0.5, "currency": "JPY"}}, "advance.amount"),
        ({"advance": {"amount": 5, "currency": "USD"}}, "advance.currency"),
    ):
        reply = api.send("POST", address, {"data": data | wrong})
        assert [error["path"] for error in reply.json()["errors"]] == [f"data.{path}"]
    api.post(address, {"data": data | {"total": 5000, "iban": 7, "reason": "Unasked"}})
    lines = [{"price": 19.99, "count": 3, "cost": 59.97}, {"price": 0.1, "count": 1, "cost": 0.1}]
    assert api.output(run) == {"expenses": data | {"lines": lines, "total": 60.07}}
    assert len(service.received) == 1


def test_a_lookup_that_fails_opens_no_task_until_it_is_retried(api, service):
    run = open_expenses(api, service, Answer(404), Answer(body={"no": "list"}))
    for code in ("http_error", "expression_error"):
        incident = api.incident(run)
        assert (incident["error"]["code"], api.open_tasks(run)) == (code, [])
        assert api.pages().get(f"/admin/workflows/run/{run}/change/").status_code == 200
        api.post(f"/incidents/{incident['id']}/retry")
    api.settled(run)
    (task,) = api.open_tasks(run)
    assert task["form"]["properties"]["centre"]["oneOf"][1] == {"const": "C2", "title": "Yard"}


LOOKING = {"lookup": {"tool": "t", "action_class": "read"}}
PICK = {"properties": {"pick": {"choices": "${ lookup }"}}}


def test_a_late_answer_to_a_lookup_is_not_the_tasks_result():
    definition = flow(PICK, **LOOKING, compensation="undo")
    definition["steps"].append({"id": "undo", "kind": "call", "tool": "u"})
    box = Sandbox(definition)
    box.mock("t", HOLD, ["b"])
    run = box.start("w")
    box.advance("1m")
    run.calls[0].finish(["a"])
    assert run.task().form["properties"]["pick"]["enum"] == ["b"]
    run.cancel()
    assert (run.status, [call.tool for call in run.calls]) == ("cancelled", ["t", "t"])


def test_a_migration_looks_again_only_for_what_reads_the_lookup():
    box = Sandbox(flow(PICK, **LOOKING))
    box.mock("t", ["a"], ["b"])
    run = box.start("w")
    for form, step, offered in ((PICK, {"priority": 70}, ["a"]), (PICK | {"required": ["pick"]}, {}, ["b"])):
        box.publish(flow(form, **LOOKING, **step))
        run.migrate()
        assert run.task().form["properties"]["pick"]["enum"] == offered


def test_a_run_with_a_lookup_is_previewed_and_exported(api, service):
    run = open_expenses(api, service)
    api.finish(run, "enter", centre="C1", lines=[{"price": 5}], paid_by="cash")
    version = api.post("/workflows", EXPENSES.replace("Cost centre", "Centre"))["version"]
    preview = api.post(f"/workflows/expenses/versions/{version}/preview", {})
    assert (preview["compared"], preview["changed"]) == (1, [])
    code = exported(api, run)
    assert "#" not in code, code
    execute(code)


@pytest.mark.parametrize(
    ("field", "given", "good", "bad"),
    [
        ({"choices": "${ input.x }"}, [1, 1, "a"], "a", "b"),
        ({"choices": "${ input.x }", "type": "array"}, [{"value": 1, "label": "One"}], [1], [2]),
        ({"choices": "${ input.x }", "type": ["string", "null"]}, [], None, "a"),
        (EUR | {"currency": "${ input.x }"}, "KWD", 1.125, 1.1255),
    ],
)
def test_the_run_gives_choices_and_a_currency(field, given, good, bad):
    form = {"properties": {"v": field}}
    assert stored(form, {"v": good}, {"x": given}) == {"v": good}
    assert stored(form, {"v": bad}, {"x": given})[0][0].startswith("v")


SHARE = {"properties": {"share": EUR | {"computed": "${ data.sum / data.n }"}, "sum": EUR, "n": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("form", "data", "result"),
    [
        (SHARE, {"sum": 0.05, "n": 2}, {"sum": 0.05, "n": 2, "share": 0.03}),
        (SHARE, {"sum": 1, "share": 9}, {"sum": 1}),
        (SHARE | {"required": ["share"]}, {"share": 9}, [("share", "required")]),
        (SHARE, {"sum": 1, "n": 0}, [("share", "computed")]),
        ({"properties": {"a": {"computed": "${ data.?a.orValue(0) }", "readOnly": True}}}, {"a": 9}, {"a": 0}),
        ({"properties": {"a": {"computed": "${ data.?a.orValue(0) + 1 }"}}}, {}, [("", "computed")]),
    ],
)
def test_only_the_server_computes(form, data, result):
    assert stored(form, data) == result


def test_a_runs_input_is_computed_too():
    nightly = {"id": "t", "kind": "cron", "cron": "0 0 * * *", "input": {"sum": 1, "n": 1}}
    top = {"id": "w", "input_schema": SHARE | {"required": ["share"]}, "triggers": [nightly], "output": "${ input }"}
    box = Sandbox(top | {"steps": [{"id": "a", "kind": "end"}]})
    assert box.start("w", {"sum": 9, "n": 2, "share": 1}).output["share"] == 4.5


def test_a_workflow_class_takes_the_same_fields():
    class Paid(BaseModel):
        amount: float = Field(json_schema_extra={"format": "money", "currency": "EUR"})

    class Bill(sdk.Workflow):
        id = "w"
        steps = [sdk.Task("a", form=PICK, **LOOKING), sdk.Signal("b", "paid", schema=Paid)]

    box = Sandbox(Bill)
    box.mock("t", ["x"])
    run = box.start("w")
    run.task().complete(data={"pick": "x"})
    with pytest.raises(Invalid, match="not a multiple"):
        run.signal("paid", {"amount": 0.001})


TEXT = {"type": "string"}
CHAIN = {
    "properties": {"a": TEXT},
    "allOf": [case("a", "yes", {"b": TEXT}), case("b", "yes", {"c": TEXT}, {"d": TEXT})],
}
FORBIDDING = {"properties": {"a": TEXT, "b": TEXT}} | case("a", "no", {"b": False})


def test_a_hidden_answer_brings_nothing_up_on_the_page_or_over_the_api():
    data = {"a": "no", "b": "yes", "c": "1", "d": "2"}
    typed = {f"data.{key}": text for key, text in data.items()}
    assert stored(CHAIN, data) == submit(CHAIN, typed) == {"a": "no", "d": "2"}
    assert stored(CHAIN, data, outcome_forms={"done": {"properties": {"c": TEXT}}}) == {"a": "no", "c": "1", "d": "2"}
    assert stored(CHAIN | {"unevaluatedProperties": False}, data) == [("", "unevaluatedProperties")]
    assert submit(FORBIDDING, typed) == {"a": "no"}


VACUOUS = {"required": ["a"], "properties": {"a": TEXT, "z": TEXT}, "if": {"properties": {"a": {"const": "yes"}}}}
VACUOUS |= {"then": {"required": ["b"], "properties": {"b": TEXT}}, "else": {"properties": {"c": TEXT}}}


@pytest.mark.parametrize(
    ("form", "typed", "shown"),
    [
        (VACUOUS, {}, "a* z"),
        (VACUOUS, {"data.a": "yes"}, "a* b* z"),
        (VACUOUS, {"data.a": "no"}, "a* c z"),
        (FORBIDDING, {"data.a": "no"}, "a"),
        (PAYING, {}, "by*"),
        (PAYING, {"data.by": '"Card"'}, "by* digits* load cooled"),
        ({"properties": {"a": TEXT, "b": TEXT}, "dependentRequired": {"a": ["b"]}}, {"data.a": "x"}, "a b*"),
    ],
)
def test_a_field_appears_after_its_answer(form, typed, shown):
    ((_, section),) = form_for(sent=typed, **{"properties": {}, **form}).controls()
    assert " ".join(each.field.key + "*" * each.required for each in section.children if not each.is_off) == shown


def test_a_field_that_is_not_asked_yet_has_no_error():
    assert submit(VACUOUS) == {"data.a": "This field is required."}


def test_a_currency_that_differs_by_case_is_never_shown_wrong():
    form = {"properties": {"a": TEXT}} | case("a", "home", {"fee": EUR}, {"fee": EUR | {"currency": "JPY"}})
    assert "EUR" not in html(form_for(sent={"data.a": "away"}, **form))
    assert submit(form, {"data.a": "away", "data.fee": "1 000"}) == {"a": "away", "fee": 1000}


def test_money_is_left_out_when_empty_and_padded_when_given():
    price = {"format": "money", "currency": "EUR"}
    form = {"properties": {"price": price, "rows": {"type": "array", "items": {"properties": {"price": price}}}}}
    assert submit(form, {"data.rows:row": "", "data.rows.0.price.currency": '"EUR"'}) == {}
    assert submit(form, {"data.price.amount": "7"}) == {"price": {"amount": 7, "currency": "EUR"}}
    assert 'value="7,50"' in html(form_for(defaults={"price": {"amount": 7.5}}, **form))


@pytest.mark.parametrize(
    ("field", "step", "words"),
    [
        ({"format": "money"}, {}, "needs a `currency`"),
        (EUR | {"currency": "euro"}, {}, "three capital letters"),
        (EUR | {"currency": ["EUR", "USD"]}, {}, "A number has one currency"),
        ({"computed": "data.v"}, {}, "as an expression"),
        ({"computed": "${ data.typo }"}, {}, "`data` has no `typo`"),
        ({"computed": "${ state.x }"}, {}, "state"),
        ({"properties": {"x": EUR}} | case("y", 1, {"x": {"computed": "${ 1 }"}}), {}, "in only some cases"),
        ({"choices": ["a"]}, {}, "use `enum`"),
        ({"choices": "${ lookup }"}, {}, "lookup"),
        ({"section": 3}, {}, "heading"),
        ({}, {"lookup": {"input": {"method": "POST", "url": "http://127.0.0.1/"}}}, "may only read"),
    ],
)
def test_a_mistake_is_refused_when_it_is_saved(field, step, words):
    with pytest.raises(Invalid, match=words):
        Sandbox(flow({"properties": {"v": field}}, **step))


@pytest.mark.parametrize(
    ("pattern", "example"),
    [
        (r"^[A-Z]{2}\d{2}(-\d+)?$", "AB12"),
        (r"^(CL|PO)-[0-9]{4,6}$", "CL-1234"),
        (r"^\+49 (?:\d{2} ){2}\w+$", "+49 12 12 ABC"),
        (r"^\p{Greek}+$", None),
        (r"^a{999}$", None),
    ],
)
def test_a_pattern_gets_an_example_that_fits_it(pattern, example):
    assert examples.of_pattern(pattern) == example
