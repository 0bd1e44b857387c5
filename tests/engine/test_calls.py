from itertools import pairwise

import pytest
from msgspec.structs import replace

from tests.engine.harness import BUSY, CUT_OFF, DECLINED, called, sandbox, start, statuses, waits
from workflows import tools
from workflows.engine import effects
from workflows.language import action_classes
from workflows.testing import HOLD, ToolError


def calling(*outcomes, fields=""):
    box = sandbox(f"- {{id: a, kind: call, tool: t, set: {{r: '${{ result }}'}}, {fields}}}")
    box.mock("t", *outcomes)
    return box, box.start("w")


def assert_delays(run, *seconds):
    gaps = [(after.at - before.at).total_seconds() for before, after in pairwise(run.calls)]
    assert len(gaps) == len(seconds)
    assert all(least <= gap <= least * 1.1 + 1e-6 for gap, least in zip(gaps, seconds, strict=True)), gaps


def test_a_transient_error_is_tried_three_times_a_second_and_two_apart():
    box, run = calling(BUSY)
    assert (run.status, waits(run)) == ("waiting", [("a", "retry")])
    box.advance("1h")
    assert_delays(run, 1, 2)
    assert ([call.attempt for call in run.calls], run.incident().error["details"]) == ([1, 2, 3], {"status": 503})


def test_the_delay_grows_by_the_backoff_up_to_its_maximum():
    box, run = calling(BUSY, fields="retry: {max_attempts: 5, delay: 10s, backoff: 3, max_delay: 1m}")
    box.advance("1h")
    assert_delays(run, 10, 30, 60, 60)


def test_jitter_spreads_the_retries_of_runs_that_failed_together():
    box, _ = calling(BUSY)
    assert len({box.start("w").waiting_on[0]["until"] for _ in range(10)}) > 5


def test_retry_after_is_obeyed_even_past_the_maximum_delay():
    box, run = calling(ToolError("http_error", "Slow down.", transient=True, retry_after=900), "ok")
    box.advance("1h")
    assert_delays(run, 900)


def test_a_permanent_error_is_not_retried():
    box, run = calling(DECLINED)
    box.advance("1h")
    assert (called(run), run.status) == (["a"], "incident")


def test_any_other_python_exception_is_transient():
    box, run = calling(KeyError("id"))
    box.advance("1h")
    assert (len(run.calls), run.incident().error["code"]) == (3, "tool_error")


def test_a_result_that_cannot_be_stored_fails_one_step():
    _, run = calling({"text": "a\0b"})
    assert run.incident().error["code"] == "bad_response"


@pytest.mark.parametrize(("error", "keys"), [(BUSY, 2), (CUT_OFF, 1)])
def test_an_operators_retry_has_fresh_attempts_and_changed_input_a_new_key_unless_the_call_is_in_doubt(error, keys):
    box = sandbox('- {id: a, kind: call, tool: t, input: "${ state.to }"}', "state: {to: old}")
    box.mock("t", error)
    run = box.start("w")
    box.advance("1m")
    run.incident().retry({"to": "new"})
    box.advance("1m")
    assert [call.input for call in run.calls] == ["old"] * 3 + ["new"] * 3
    assert len({call.idempotency_key for call in run.calls}) == keys


def test_the_idempotency_key_differs_per_iteration_and_item():
    run = start("- {id: a, kind: call, tool: echo, each: {items: [1, 2]}, next: a}", "max_loop_iterations: 2")
    assert len({call.idempotency_key for call in run.calls}) == 4


def test_an_attempt_past_its_timeout_is_retried_and_its_late_result_does_not_move_the_run():
    box, run = calling(HOLD, fields="retry: {attempt_timeout: 5s}")
    box.advance("7s")
    first, second = run.calls
    first.finish("late")
    assert run.status == "running"
    second.finish("live")
    assert run.output == {"r": "live"}


def test_an_irreversible_call_with_an_unknown_outcome_is_never_retried_by_itself():
    box, run = calling(HOLD, fields="action_class: irreversible")
    box.advance("1h")
    assert (called(run), run.incident().error["code"]) == (["a"], "attempt_timeout")


def test_an_irreversible_call_that_is_known_to_have_failed_is_retried():
    box, run = calling(BUSY, "ok", fields="action_class: irreversible")
    box.advance("1h")
    assert run.output == {"r": "ok"}


@pytest.mark.parametrize(("fields", "attempts"), [("", 1), ("action_class: write", 3)])
def test_the_action_class_is_the_tools_own_unless_the_step_has_one(monkeypatch, fields, attempts):
    monkeypatch.setitem(action_classes.OWN, "t", "irreversible")
    box, run = calling(RuntimeError("cut off"), fields=fields)
    box.advance("1h")
    assert len(run.calls) == attempts


def test_a_worker_that_dies_costs_no_attempt_but_cannot_do_so_for_ever():
    box, run = calling(HOLD, fields="retry: {max_attempts: 1}")
    lost = ToolError("worker_lost", "The worker died.", transient=True, unknown=True)
    for _ in range(5):
        assert run.status == "running"
        ended = tools.failed(None, box.effects(run, effects.Call)[-1], lost)
        box._world.act(run._rows, replace(ended, lost=True))
    assert (len(run.calls), run.incident().error["code"]) == (5, "worker_lost")


def test_a_call_that_no_worker_has_begun_is_taken_back_when_its_step_is_withdrawn():
    run = start("""
    - {id: split, kind: fork, next: [a, think]}
    - {id: a, kind: call, tool: echo}
    - {id: think, kind: assign, next: stop}
    - {id: stop, kind: fail}
    """)
    assert (run.status, statuses(run, "a"), run.calls) == ("failed", ["withdrawn"], [])


def test_a_tool_can_tell_that_nothing_waits_for_it():
    _, run = calling(HOLD)
    run.cancel()
    run.held().finish(lambda _, context: context.cancelled)
    assert run.steps[0].output is True


def test_data_in_a_longer_path_is_percent_encoded():
    box = sandbox('- {id: a, kind: call, tool: http.request, input: {path: "/claims/${ input.id }"}}')
    box.mock("http.request", {})
    assert box.start("w", {"id": "a/b?c"}).calls[0].input == {"path": "/claims/a%2Fb%3Fc"}
