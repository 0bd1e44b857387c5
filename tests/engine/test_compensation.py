import pytest

from tests.engine.harness import DECLINED, called, entries, open_tasks, sandbox, start
from workflows.testing import HOLD


def order(then="kind: task", charge="", more=""):
    box = sandbox(f"""
    - {{id: reserve, kind: call, tool: echo, compensation: release, next: charge}}
    - {{id: charge, kind: call, tool: bank.charge, input: {{sum: 5}}, compensation: refund, next: then, {charge}}}
    - {{id: then, {then}}}
    - {{id: release, kind: call, tool: echo}}
    - {{id: refund, kind: call, tool: bank.refund, input: "${{ original }}"}}
    {more}
    """)
    box.mock("bank.charge", "ch_1")
    box.mock("bank.refund", None)
    return box


def test_a_failed_run_is_undone_latest_first_with_the_original_input_and_result():
    run = order("kind: fail").start("w")
    assert (run.status, called(run)) == ("failed", ["reserve", "charge", "refund", "release"])
    assert run.calls[2].input == {"input": {"sum": 5}, "result": "ch_1"}


def test_entries_run_one_at_a_time_and_the_run_ends_only_after_the_last():
    box = order("kind: fail")
    box.mock("bank.refund", HOLD)
    run = box.start("w")
    assert (run.status, entries(run)) == ("compensating", [("reserve", "pending"), ("charge", "running")])
    run.held().finish()
    assert (run.status, entries(run)) == ("failed", [("reserve", "completed"), ("charge", "completed")])


@pytest.mark.parametrize("charge", ["failure_policy: fail", 'when: "false"'])
def test_a_step_that_failed_or_was_skipped_is_not_undone(charge):
    box = order("kind: fail", charge)
    box.mock("bank.charge", DECLINED)
    assert entries(box.start("w")) == [("reserve", "completed")]


def test_a_step_whose_work_finished_is_undone_even_if_its_set_failed():
    run = order(charge='set: {x: "${ result.missing }"}').start("w")
    run.incident().fail()
    assert called(run)[2:] == ["refund", "release"]


def test_three_instalments_give_three_refunds_latest_first_each_with_its_own_charge():
    steps = """
    - {id: charge, kind: call, tool: bank, compensation: refund, next: charge}
    - {id: refund, kind: call, tool: echo, input: "${ original.result }"}
    """
    box = sandbox(steps, "max_loop_iterations: 3")
    box.mock("bank", "ch_1", "ch_2", "ch_3")
    run = box.start("w")
    run.cancel()
    assert [call.input for call in run.calls if call.step == "refund"] == ["ch_3", "ch_2", "ch_1"]


@pytest.mark.parametrize(("outcome", "undone"), [("ch_1", ["refund", "release"]), (DECLINED, ["release"])])
def test_cancel_waits_for_the_call_in_flight_and_undoes_it_if_it_succeeds(outcome, undone):
    box = order()
    box.mock("bank.charge", HOLD)
    run = box.start("w")
    run.cancel()
    assert (run.status, called(run)) == ("compensating", ["reserve", "charge"])
    run.held().finish(outcome)
    assert (run.status, called(run)[2:]) == ("cancelled", undone)


def test_cancel_waits_no_longer_than_the_attempt_may_take():
    box = order()
    box.mock("bank.charge", HOLD)
    run = box.start("w")
    run.cancel()
    box.advance("30s")
    assert (run.status, run.incident("charge").error["code"]) == ("incident", "outcome_unknown")
    run.held().finish("ch_1")
    assert (run.status, run.incidents, run.steps[1].output) == ("cancelled", [], "ch_1")
    assert called(run)[2:] == ["refund", "release"]


@pytest.mark.parametrize(
    ("then", "status"), [("kind: task", "cancelled"), ("kind: fail", "failed"), ("kind: compensate", "cancelled")]
)
def test_a_refund_that_is_under_way_finishes_when_cancel_is_pressed(then, status):
    box = order(then)
    box.mock("bank.refund", HOLD)
    run = box.start("w")
    run.cancel()
    run.cancel()
    run.held("refund").finish()
    assert (run.status, called(run)[2:]) == (status, ["refund", "release"])
    assert entries(run) == [("reserve", "completed"), ("charge", "completed")]


@pytest.mark.parametrize("charge", ["timeout: 30s, retry: {attempt_timeout: 1m}", "retry: {max_attempts: 1}"])
def test_a_charge_that_times_out_at_30_s_and_succeeds_at_31_is_shown_and_can_be_undone(charge):
    box = order(charge=f"{charge}, on_failure: then")
    box.mock("bank.charge", HOLD)
    run = box.start("w")
    box.advance("31s")
    run.held().finish("ch_late")
    assert (run.steps[1].output, open_tasks(run)) == ("ch_late", ["then"])
    run.cancel()
    assert (run.calls[2].step, run.calls[2].input["result"]) == ("refund", "ch_late")


def test_two_attempts_that_both_succeed_are_undone_once():
    box = order()
    box.mock("bank.charge", HOLD, "ch_1")
    run = box.start("w")
    box.advance("1m")
    run.held().finish("ch_1")
    run.cancel()
    assert called(run).count("refund") == 1


@pytest.mark.parametrize(("answer", "entry"), [("retry", "completed"), ("skip", "skipped"), ("fail", "failed")])
def test_a_compensation_that_fails_opens_an_incident_and_the_rest_wait_for_the_answer(answer, entry):
    box = order("kind: fail, code: no_stock")
    box.mock("bank.refund", DECLINED, None)
    run = box.start("w")
    assert (run.status, entries(run)) == ("incident", [("reserve", "pending"), ("charge", "failed")])
    getattr(run.incident("refund"), answer)()
    assert (run.error["code"], entries(run)) == ("no_stock", [("reserve", "completed"), ("charge", entry)])


def test_a_compensation_may_be_a_task_or_a_child_and_may_be_skipped_by_its_when():
    steps = """
    - {id: a, kind: call, tool: echo, compensation: by_child, next: b}
    - {id: b, kind: call, tool: echo, compensation: by_hand, next: c}
    - {id: c, kind: call, tool: echo, input: 0, compensation: needless, next: stop}
    - {id: stop, kind: fail}
    - {id: by_child, kind: subworkflow, workflow: c}
    - {id: by_hand, kind: task}
    - {id: needless, kind: task, when: original.result > 0}
    """
    run = sandbox(steps, "", "id: c\nsteps: [{id: z, kind: end}]").start("w")
    run.task("by_hand").complete()
    assert (run.status, entries(run)) == ("failed", [("a", "completed"), ("b", "completed"), ("c", "skipped")])


def test_the_loop_limit_does_not_stop_compensation():
    steps = """
    - {id: a, kind: call, tool: echo, each: {items: [1, 2, 3]}, compensation: undo, next: stop}
    - {id: stop, kind: fail}
    - {id: undo, kind: call, tool: echo}
    """
    assert entries(start(steps, "max_loop_iterations: 1")) == [("a", "completed")] * 3


def test_compensate_runs_the_pending_entries_and_goes_on_and_none_runs_twice():
    run = order("kind: compensate, next: ask", more="- {id: ask, kind: task}").start("w")
    assert (run.status, run.path[2:]) == ("waiting", ["then", "refund", "release", "ask"])
    run.cancel()
    assert called(run) == ["reserve", "charge", "refund", "release"]


def test_commit_is_a_point_of_no_return_for_what_came_before():
    more = "- {id: ship, kind: call, tool: echo, compensation: release, next: stop}\n    - {id: stop, kind: fail}"
    run = order("kind: commit, next: ship", more=more).start("w")
    assert entries(run) == [("reserve", "skipped"), ("charge", "skipped"), ("ship", "completed")]


@pytest.mark.parametrize(("kind", "entry"), [("compensate", "completed"), ("commit", "skipped")])
def test_compensate_and_commit_first_wait_for_a_withdrawn_call(kind, entry):
    box = order(f"kind: {kind}, next: ask", "timeout: 5s, on_timeout: then", "- {id: ask, kind: task}")
    box.mock("bank.charge", HOLD)
    run = box.start("w")
    box.advance("5s")
    assert (run.path[-1], entries(run)) == ("then", [("reserve", "pending")])
    run.held().finish("ch_1")
    assert (open_tasks(run), entries(run)) == (["ask"], [("reserve", entry), ("charge", entry)])


@pytest.mark.parametrize("ending", ["completion", "terminate"])
def test_completion_and_terminate_leave_the_entries_skipped(ending):
    run = order().start("w")
    run.task().complete() if ending == "completion" else run.terminate()
    assert (entries(run), called(run)) == ([("reserve", "skipped"), ("charge", "skipped")], ["reserve", "charge"])


def test_terminating_a_paused_run_keeps_an_undo_that_finished_during_the_pause():
    box = order("kind: fail")
    box.mock("bank.refund", HOLD)
    run = box.start("w")
    run.pause()
    run.held().finish()
    run.terminate()
    assert entries(run) == [("reserve", "skipped"), ("charge", "completed")]


def test_terminate_leaves_an_undo_that_failed_as_failed():
    box = order("kind: fail")
    box.mock("bank.refund", DECLINED)
    run = box.start("w")
    run.terminate()
    assert (run.incidents, entries(run)) == ([], [("reserve", "skipped"), ("charge", "failed")])
