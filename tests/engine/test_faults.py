"""Faults of the definition, and what an operator can do about an incident."""

import pytest

from tests.engine.harness import DECLINED, called, entries, sandbox, start, statuses
from workflows.engine import effects
from workflows.language import limits
from workflows.testing import HOLD, Invalid, Refused

BY_ZERO = "state: {d: 0}"
END = "\n- {id: z, kind: end}"
LOOP = '- {id: a, kind: assign, set: {n: "${ state.n + 1 }"}, next: a}'


def test_a_guard_with_a_typo_opens_an_incident_and_the_default_edge_is_never_taken():
    run = start(
        "- {id: a, kind: decision, next: [{to: y, when: input.amout > 1}, z]}\n- {id: y, kind: end}" + END, amount=5
    )
    assert (run.incident().error["code"], run.path) == ("expression_error", ["a"])
    assert "amout" in run.incident().error["message"]


def test_a_guard_with_a_typo_is_refused_where_the_input_has_a_schema():
    with pytest.raises(Invalid, match="amout"):
        sandbox(
            "- {id: a, kind: decision, next: {to: z, when: input.amout > 1}}" + END,
            "input_schema: {properties: {amount: {}}}",
        )


def test_a_guard_that_gives_no_boolean_opens_an_incident():
    assert start("- {id: a, kind: assign, when: input.n}", n=1).incident().error["code"] == "expression_error"


@pytest.mark.parametrize("policy", ["fail", "continue"])
def test_a_fault_opens_an_incident_whatever_the_edges_and_the_policy_say(policy):
    steps = f'- {{id: a, kind: call, tool: echo, input: "${{ 1 / state.d }}", on_failure: z, failure_policy: {policy}}}'
    run = start(steps + END, BY_ZERO)
    assert (run.incident().error["code"], run.path, run.calls) == ("expression_error", ["a"], [])


@pytest.mark.parametrize(
    "fields",
    [
        "when: 1 / state.d == 1, next: z",
        'input: "${ 1 / state.d }", next: z',
        'timeout: "${ 1 / state.d }h", next: z',
        'each: {items: "${ [1 / state.d] }"}, next: z',
        "each: {items: [1], until: 1 / state.d == 1}, next: z",
        'each: {items: [1]}, input: "${ item / state.d }", next: z',
        'each: {items: [1]}, timeout: "${ 1 / state.d }h", next: z',
        'set: {x: "${ 1 / state.d }"}, next: z',
        'business_reference: {key: "${ 1 / state.d }"}, next: z',
        "next: {to: z, when: 1 / state.d == 1}",
        'next: {to: z, set: {x: "${ 1 / state.d }"}}',
    ],
)
def test_a_retry_resumes_at_the_point_that_failed_and_the_call_is_made_once(fields):
    run = start(f"- {{id: a, kind: call, tool: echo, {fields}}}" + END, BY_ZERO)
    incident = run.incident("a")
    incident.retry({"d": 1})
    assert (run.status, run.path, called(run), incident.status) == ("completed", ["a", "z"], ["a"], "resolved")


def test_a_retry_after_no_route_repeats_neither_the_task_nor_its_set():
    steps = '- {id: a, kind: task, set: {n: "${ state.n + 1 }"}, next: {to: z, when: state.go}}' + END
    run = start(steps, "state: {n: 0, go: false}")
    run.task().complete()
    assert run.incident().error["code"] == "no_route"
    run.incident().retry({"go": True})
    assert run.output == {"n": 1, "go": True}


def test_a_retry_after_a_fault_in_a_failure_edge_does_not_call_again():
    box = sandbox("- {id: a, kind: call, tool: t, on_failure: {to: z, when: 1 / state.d == 1}}" + END, BY_ZERO)
    box.mock("t", DECLINED)
    run = box.start("w")
    run.incident().retry({"d": 1})
    assert (run.status, called(run), statuses(run, "a")) == ("completed", ["a"], ["failed"])


def test_a_retry_that_fails_again_reopens_the_same_incident():
    box = sandbox("- {id: a, kind: call, tool: t}")
    box.mock("t", DECLINED, DECLINED, 1)
    run = box.start("w")
    run.incident().retry()
    run.incident().retry()
    saved = box.effects(run, effects.SaveIncident)
    assert [one.status for one in saved] == ["open", "retrying", "open", "retrying", "resolved"]
    assert len({one.id for one in saved}) == 1


@pytest.mark.parametrize("steps", ["- {id: a, kind: end}", "- {id: a, kind: assign}"])
def test_an_output_that_does_not_fit_opens_an_incident_that_state_or_a_skip_mends(steps):
    header = "state: {n: bad}\noutput_schema: {properties: {n: {type: integer}}}"
    retried, skipped = start(steps, header), start(steps, header)
    assert retried.incident().error["code"] == "output_invalid"
    retried.incident().retry({"n": 1})
    with pytest.raises(Invalid, match=r"output\.n"):
        skipped.incident().skip({"n": "worse"})
    skipped.incident().skip({"n": 2})
    assert (retried.output, skipped.output) == ({"n": 1}, {"n": 2})


def test_a_loop_that_never_waits_meets_its_limit_and_can_be_cancelled():
    run = start(LOOP, "state: {n: 0}")
    assert (run.incident().error["code"], run.state) == ("loop_limit", {"n": 1000})
    run.cancel()
    assert (run.status, run.incidents) == ("cancelled", [])


def test_a_long_loop_hands_over_to_a_worker_every_hundred_steps():
    box = sandbox(LOOP, "state: {n: 0}\nmax_loop_iterations: 250")
    run = box.start("w")
    ended = [sum(isinstance(e, effects.SaveStep) and e.ended for e in produced) for _, _, produced in box.log[run.id]]
    assert ended == [100, 100, 50]


def test_a_retry_after_the_loop_limit_grants_as_many_entries_again():
    run = start(LOOP, "state: {n: 0}\nmax_loop_iterations: 3")
    run.incident().retry()
    assert (run.incident().error["code"], run.state) == ("loop_limit", {"n": 6})


def test_an_entry_that_was_skipped_at_the_loop_limit_does_not_use_up_the_next_grant():
    run = start(LOOP, "state: {n: 0}\nmax_loop_iterations: 3")
    run.incident().skip()
    run.incident().retry()
    assert run.state == {"n": 6}


def test_a_state_over_the_limit_opens_an_incident_that_names_the_setting():
    run = start(
        '- {id: a, kind: assign, set: {a: "${ input.t }", b: "${ input.t }"}}', t="x" * (limits.DATA_BYTES.value // 2)
    )
    assert limits.DATA_BYTES.setting in run.incident().error["message"]
    assert run.state == {}


def declined():
    box = sandbox("""
    - {id: hold, kind: call, tool: echo, compensation: release, next: pay}
    - {id: pay, kind: call, tool: bank, set: {id: "${ result }"}, on_failure: {to: z, when: "false"}, next: z}
    - {id: z, kind: end}
    - {id: release, kind: call, tool: echo}
    """)
    box.mock("bank", DECLINED, HOLD)
    return box.start("w")


def test_a_skip_goes_on_with_the_operators_result():
    run = declined()
    run.incident().skip("by hand")
    assert (run.output, statuses(run, "pay")) == ({"id": "by hand"}, ["skipped"])


def test_a_skip_without_a_result_leaves_the_set_out():
    run = declined()
    run.incident().skip()
    assert run.output == {}


def test_failing_an_incident_fails_the_run_without_taking_an_edge():
    run = declined()
    run.incident().fail()
    assert (run.error["code"], run.path, entries(run)) == (
        "declined",
        ["hold", "pay", "release"],
        [("hold", "completed")],
    )


def test_an_incident_that_is_being_retried_takes_no_second_answer():
    run = declined()
    incident = run.incident()
    incident.retry()
    with pytest.raises(Refused) as refusal:
        incident.skip()
    assert (refusal.value.code, incident.status, run.status) == ("incident_closed", "retrying", "running")
