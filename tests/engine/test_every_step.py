import pytest

from tests.engine.harness import DECLINED, sandbox, start, statuses


def test_the_output_is_the_final_state_unless_the_workflow_or_its_end_says_otherwise():
    assign = "- {id: a, kind: assign, set: {n: 1}}"
    assert start(assign).output == {"n": 1}
    assert start(assign, 'output: "${ state.n + 1 }"').output == 2
    assert start("- {id: a, kind: end}", "output: ours").output == "ours"
    assert start("- {id: a, kind: end, output: own}", "output: ours").output == "own"
    assert start("- {id: a, kind: end, output: null}", "output: ours").output is None


def test_every_right_side_of_a_set_sees_the_state_from_before():
    run = start('- {id: swap, kind: assign, set: {a: "${ state.b }", b: "${ state.a }"}}', "state: {a: 1, b: 2}")
    assert run.output == {"a": 2, "b": 1}


def test_an_edge_sees_the_result_and_the_state_after_the_set():
    run = start("""
    - id: a
      kind: call
      tool: echo
      input: 5
      set: {n: "${ result }"}
      next: {to: b, when: state.n == result, set: {m: "${ state.n + result }"}}
    - {id: b, kind: end}
    """)
    assert run.output == {"n": 5, "m": 10}


@pytest.mark.parametrize(("n", "taken"), [(20, "big"), (5, "some"), (0, "none")])
def test_the_first_edge_that_holds_is_taken(n, taken):
    steps = """
    - {id: a, kind: decision, next: [{to: big, when: input.n > 10}, {to: some, when: input.n > 0}, none]}
    - {id: big, kind: end}
    - {id: some, kind: end}
    - {id: none, kind: end}
    """
    assert start(steps, n=n).path == ["a", taken]


def test_a_step_whose_when_is_false_does_no_work_sets_nothing_and_goes_on_with_a_null_result():
    run = start("""
    - {id: a, kind: call, tool: echo, when: "false", set: {n: 1}, next: {to: b, when: result == null}}
    - {id: b, kind: end}
    """)
    assert (run.output, run.calls, statuses(run, "a")) == ({}, [], ["skipped"])


def test_a_skipped_end_does_not_end_the_run():
    assert start('- {id: a, kind: end, when: "false", next: b}\n- {id: b, kind: end, output: b}').output == "b"


def test_each_entry_into_a_step_is_a_step_run_counted_from_one():
    steps = """
    - {id: a, kind: assign, set: {n: "${ state.n + 1 }"}, next: [{to: a, when: state.n < 3}, b]}
    - {id: b, kind: end}
    """
    run = start(steps, "state: {n: 0}")
    assert [(row.step, row.iteration) for row in run.steps] == [("a", 1), ("a", 2), ("a", 3), ("b", 1)]


def test_data_is_never_evaluated():
    run = start('- {id: a, kind: call, tool: echo, input: "${ input.text }", set: {t: "${ result }"}}', text="${ 1 }")
    assert run.output == {"t": "${ 1 }"}


def test_awkward_values_come_through_unchanged():
    values = {"name": "Infinity Ltd", "policy": 9223372036854775807, "big": 1e22, "whole": 5.0}
    steps = "- {id: a, kind: task, set: {v: '${ input }'}}"
    run = start(steps, **values)
    run.task().complete()
    assert {key: repr(value) for key, value in run.output["v"].items()} == {k: repr(v) for k, v in values.items()}


def failing(fields, more="- {id: after, kind: end}"):
    box = sandbox(f"- {{id: pay, kind: call, tool: bank, set: {{paid: true}}, {fields}}}\n{more}")
    box.mock("bank", DECLINED)
    return box.start("w")


def test_a_failure_edge_sees_the_error_and_skips_the_set():
    run = failing("on_failure: {to: after, when: error.code == 'declined', set: {error: '${ error }'}}")
    error = {"code": "declined", "message": "The card was declined.", "details": {"status": 402}, "step": "pay"}
    assert (run.output, statuses(run, "pay")) == ({"error": error}, ["failed"])


def test_a_failure_that_no_edge_takes_opens_an_incident():
    run = failing("on_failure: {to: after, when: error.code == 'other'}")
    assert (run.status, run.incident("pay").error["code"]) == ("incident", "declined")


def test_the_policy_fail_fails_the_run_with_the_steps_error():
    run = failing("failure_policy: fail, next: after")
    assert (run.status, run.error["code"], run.error["step"], run.path) == ("failed", "declined", "pay", ["pay"])


def test_the_policy_continue_skips_the_set_and_goes_on_with_a_null_result():
    run = failing("failure_policy: continue, next: {to: after, when: result == null}")
    assert (run.output, statuses(run, "pay")) == ({}, ["failed"])


def test_a_fail_step_fails_the_run_with_its_code_and_message():
    run = start('- {id: stop, kind: fail, code: too_big, message: "${ input.n } is too much"}', n=5)
    assert run.error == {"code": "too_big", "message": "5 is too much", "details": {}, "step": "stop"}


@pytest.mark.parametrize(
    ("hit", "n", "result", "matched"),
    [
        ("first", 500, "gold", [0]),
        ("first", 1, None, []),
        ("collect", 500, ["gold", 1000], [0, 1]),
        ("collect", 1, [], []),
    ],
)
def test_a_decision_table_gives_its_matches_and_records_them(hit, n, result, matched):
    box = sandbox(f"""
    - id: tier
      kind: decision
      hit: {hit}
      rules: [{{when: input.n > 100, then: gold}}, {{when: input.n > 10, then: "${{ input.n * 2 }}"}}]
      set: {{tier: "${{ result }}"}}
    """)
    run = box.start("w", {"n": n})
    assert run.output == {"tier": result}
    assert [line.data for line in box.history(run, "decision.made")] == [{"matched": matched}]
