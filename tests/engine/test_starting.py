from datetime import timedelta

import pytest

from tests.engine.harness import sandbox, start, waits
from workflows.testing import Invalid, Refused

ASK = "- {id: ask, kind: task}"
UNIQUE = 'business_reference: {key: "${ input.key }", unique: true}'
SCHEMA = """
input_schema:
  required: [amount, currency]
  properties: {amount: {type: number}, currency: {type: string, default: EUR}}
"""


def test_defaults_are_filled_in_before_the_input_is_checked():
    assert start(ASK, SCHEMA, amount=5).input == {"amount": 5, "currency": "EUR"}


def test_an_input_of_type_number_divides_as_a_double():
    assert start('- {id: a, kind: end, output: "${ input.amount / 2 }"}', SCHEMA, amount=5).output == 2.5


@pytest.mark.parametrize(("input", "path"), [({"amount": "ten"}, ("input", "amount")), ([], ("input",))])
def test_input_that_does_not_fit_starts_nothing(input, path):
    box = sandbox(ASK, SCHEMA)
    with pytest.raises(Invalid) as refusal:
        box.start("w", input)
    assert ([problem.path for problem in refusal.value.problems], box.runs) == ([path], [])


def test_the_initial_state_reads_the_input():
    assert start(ASK, 'state: {twice: "${ input.n * 2 }"}', n=4).state == {"twice": 8}


@pytest.mark.parametrize("header", ['state: {a: "${ input.missing }"}', UNIQUE])
def test_an_expression_that_fails_before_the_first_step_refuses_the_start(header):
    with pytest.raises(Invalid) as refusal:
        start(ASK, header)
    assert refusal.value.problems[0].code == "expression_error"


def test_a_step_sees_the_run_and_the_time():
    box = sandbox('- {id: a, kind: end, output: {run: "${ run }", at: "${ now }"}}', now="2031-05-06T07:08:09Z")
    run = box.start("w", by="ann", business_key="K")
    assert run.output == {
        "run": {"id": run.id, "workflow": "w", "version": 1, "business_key": "K", "started_by": "ann"},
        "at": "2031-05-06T07:08:09Z",
    }


def test_a_delayed_start_is_scheduled_until_its_time():
    box = sandbox(ASK)
    run = box.start("w", start_at=box.now + timedelta(hours=1))
    box.advance("59m")
    assert (run.status, run.path) == ("scheduled", [])
    box.advance("1m")
    assert (run.status, waits(run)) == ("waiting", [("ask", "task")])


def test_a_start_time_in_the_past_starts_at_once():
    assert sandbox(ASK).start("w", start_at="2001-01-01T00:00:00Z").path == ["ask"]


def test_a_scheduled_run_that_is_cancelled_never_starts():
    box = sandbox(ASK)
    run = box.start("w", start_at=box.now + timedelta(hours=1))
    run.cancel()
    assert box.timers(run) == []
    box.advance("2h")
    assert (run.status, run.path) == ("cancelled", [])


def test_the_key_and_its_parts_are_stored_as_text():
    run = start(ASK, 'business_reference: {key: "${ input.n }", parts: {year: 2030, vip: true}}', n=7)
    assert run.business_reference == {"key": "7", "parts": {"year": "2030", "vip": "true"}}


def test_a_step_replaces_the_key_and_merges_the_parts_after_its_set():
    steps = """
    - {id: a, kind: assign, set: {n: 2}, business_reference: {key: "K-${ state.n }", parts: {b: new}}, next: b}
    - {id: b, kind: assign, business_reference: {parts: {c: more}}}
    """
    run = start(steps, "business_reference: {key: K-1, parts: {a: old, b: old}}")
    assert run.business_reference == {"key": "K-2", "parts": {"a": "old", "b": "new", "c": "more"}}


def test_a_unique_key_refuses_a_second_run_only_while_the_first_is_open():
    box = sandbox(ASK, UNIQUE)
    first = box.start("w", {"key": "A"})
    box.start("w", {"key": "B"})
    with pytest.raises(Refused, match=first.id) as refusal:
        box.start("w", {"key": "A"})
    assert (refusal.value.code, len(box.runs)) == ("duplicate_business_key", 2)
    first.task().complete()
    assert box.start("w", {"key": "A"}).status == "waiting"


def test_a_key_that_clashes_in_mid_run_opens_an_incident_until_it_is_free():
    box = sandbox("- {id: a, kind: task, business_reference: {key: A}}", UNIQUE)
    holder, run = box.start("w", {"key": "A"}), box.start("w", {"key": "B"})
    run.task().complete()
    assert (run.incident().error["code"], run.business_reference["key"]) == ("duplicate_business_key", "B")
    holder.cancel()
    run.incident().retry()
    assert (run.status, run.business_reference["key"]) == ("completed", "A")
