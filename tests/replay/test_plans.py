"""What a migration does to each kind of live thing, in the sandbox."""

import pytest

from tests.engine.harness import BUSY, DECLINED, called, entries, open_tasks, sandbox, statuses, waits, workflow
from workflows.testing import HOLD, Refused

FORK = """
- {id: split, kind: fork, next: [left, right]}
- {id: left, kind: task, next: meet}
- {id: right, kind: task, next: meet}
- {id: meet, kind: join, next: last}
- {id: last, kind: task}
"""


def move(box, run, steps, header="", **mapping):
    box.publish(workflow(steps, header))
    run.migrate(mapping, confirm_overdue=True)


def refusal(old, new, header="", prepare=lambda run: None, **mapping):
    box = sandbox(old)
    box.mock("t", HOLD)
    prepare(run := box.start("w"))
    with pytest.raises(Refused) as refused:
        move(box, run, new, header, **mapping)
    assert refused.value.code == "cannot_migrate"
    return refused.value.message


def test_a_join_counts_an_arrival_from_before_though_its_fork_is_renamed_and_has_a_new_branch():
    box = sandbox(FORK)
    run = box.start("w")
    run.task("left").complete()
    wider = FORK.replace("right]", "right, new]") + "- {id: new, kind: task, next: meet}"
    move(box, run, wider.replace("split", "fan").replace("meet", "gather"))
    run.task("right").complete()
    assert run.path == ["split", "left", "right", "gather", "last"]


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("- {id: left, kind: task, next: right}\n- {id: right, kind: task}", "outside the fork `split`"),
        (FORK.replace("left, right]", "left]").replace("task, next: meet", "task, next: right", 1), "in one branch"),
        (
            FORK.replace("right]", "{to: right, background: true}]").replace(
                "right, kind: task, next: meet", "right, kind: task"
            ),
            "is a watcher in only one",
        ),
        (FORK.replace("[left,", "[inner,") + "- {id: inner, kind: fork, next: [left]}", "has not entered"),
    ],
)
def test_live_branches_must_stand_as_they_did(new, cause):
    new = new.replace("left, kind: task, next: meet", "left, kind: task") if "inner" in new else new
    assert cause in refusal(FORK, new)


def test_a_join_that_would_already_have_fired_is_refused():
    first_wins = FORK.replace("kind: join", "kind: join, mode: any")
    assert "has arrived" in refusal(FORK, first_wins, prepare=lambda run: run.task("left").complete())


def test_a_renamed_step_keeps_its_count_towards_the_loop_limit():
    loop, header = (
        "- {id: ask, kind: task, next: [{to: ask, when: 'true'}, done]}\n- {id: done, kind: end}",
        "max_loop_iterations: 3",
    )
    box = sandbox(loop, header)
    run = box.start("w")
    run.task().complete()
    move(box, run, loop.replace("ask,", "query,").replace("tquery", "task"), header, ask="query")
    run.task().complete()
    run.task().complete()
    assert [(row.step, row.iteration) for row in run.steps] == [("ask", 1), ("query", 2), ("query", 3)]
    assert run.incident().error["code"] == "loop_limit"


def test_a_live_step_can_move_onto_one_that_has_run_before():
    steps = "- {id: one, kind: task, next: two}\n- {id: two, kind: task}"
    box = sandbox(steps)
    run = box.start("w")
    run.task().complete()
    move(box, run, steps, "name: Changed", two="one")
    run.task("one").complete()
    assert [(row.step, row.iteration) for row in run.steps] == [("one", 1), ("one", 2), ("two", 1)]


def test_each_cannot_be_added_or_taken_away_under_live_work():
    single, repeated = "- {id: ask, kind: task}", "- {id: ask, kind: task, each: {items: [1]}}"
    assert "`each` in only one" in refusal(single, repeated) == refusal(repeated, single)


def test_items_that_have_not_started_follow_the_new_version():
    steps = "- {id: lines, kind: call, tool: t, input: old, each: {items: '${ lists.range(30) }', concurrency: 1}}"
    box = sandbox(steps)
    box.mock("t", HOLD, "ok")
    run = box.start("w")
    move(box, run, steps.replace("old", "new").replace("lines", "rows"), lines="rows")
    run.held().finish("ok")
    assert (run.status, [call.input for call in run.calls]) == ("completed", ["old"] + ["new"] * 29)


def test_a_call_that_waits_to_retry_keeps_its_input_unless_it_now_goes_elsewhere():
    steps = "- {id: pay, kind: call, tool: t, input: old, retry: {delay: 1h}}"
    for tool, made in (("t", [("t", "old"), ("t", "old")]), ("echo", [("t", "old"), ("echo", "new")])):
        box = sandbox(steps)
        box.mock("t", BUSY, "ok")
        run = box.start("w")
        move(box, run, steps.replace("old", "new").replace("tool: t", f"tool: {tool}"))
        box.advance("2h")
        assert (run.status, [(call.tool, call.input) for call in run.calls]) == ("completed", made)


def test_a_call_in_flight_cannot_change_its_tool():
    assert "under way" in refusal("- {id: pay, kind: call, tool: t}", "- {id: pay, kind: call, tool: echo}")


def test_an_approval_does_not_carry_over_to_another_tool():
    steps = "- {id: pay, kind: call, tool: t, approval: {roles: [leads]}}"
    box = sandbox(steps)
    box.mock("t", DECLINED)
    asking, approved = box.start("w"), box.start("w")
    old = asking.task()
    approved.task().complete("approve")
    move(box, asking, steps.replace("tool: t", "tool: echo"))
    approved.migrate()
    approved.incident().retry()
    assert [run.task().approves["tool"] for run in (asking, approved)] == ["echo", "echo"]
    assert (old.status, called(asking), called(approved)) == ("withdrawn", [], ["pay"])


def test_a_late_success_of_a_renamed_step_can_still_be_undone_but_not_while_a_worker_holds_the_call():
    steps = """
    - {id: pay, kind: call, tool: t, timeout: 5s, on_timeout: ask, compensation: refund}
    - {id: ask, kind: task}
    - {id: refund, kind: call, tool: echo, input: "${ original.result }"}
    """
    box = sandbox(steps)
    box.mock("t", HOLD)
    run = box.start("w")
    box.advance("6s")
    with pytest.raises(Refused, match="may yet succeed"):
        move(box, run, steps.replace("pay", "charge"), pay="charge")
    box.advance("30s")  # its attempt times out, and no worker will take it up again
    move(box, run, steps.replace("pay", "charge"), pay="charge")
    run.held().finish("P-1")
    run.cancel()
    assert (entries(run), run.calls[-1].input) == ([("charge", "completed")], "P-1")


def test_a_compensating_run_is_moved_to_a_mended_undo():
    steps = """
    - {id: pay, kind: call, tool: echo, compensation: refund, next: stop}
    - {id: stop, kind: fail}
    - {id: refund, kind: call, tool: t}
    """
    box = sandbox(steps)
    box.mock("t", DECLINED)
    run = box.start("w")
    move(box, run, steps.replace("refund", "repay").replace("tool: t", "tool: echo"), refund="repay")
    run.incident("repay").retry()
    assert (run.status, entries(run), run.compensations[0].compensation_step) == (
        "failed",
        [("pay", "completed")],
        "repay",
    )


def test_work_before_a_commit_gets_no_new_entry():
    steps = """
    - {id: early, kind: call, tool: echo, UNDO next: settle}
    - {id: settle, kind: commit, next: late}
    - {id: late, kind: call, tool: echo, UNDO next: ask, each: {items: [1, 2]}}
    - {id: ask, kind: task}
    """
    box = sandbox(steps.replace("UNDO", ""))
    run = box.start("w")
    move(box, run, steps.replace("UNDO", "compensation: undo,") + "- {id: undo, kind: call, tool: echo}")
    assert entries(run) == [("late", "pending")] * 2


def test_a_paused_run_stays_paused_and_a_timeout_that_it_held_is_dropped():
    steps = "- {id: ask, kind: task, timeout: 1h, next: more}\n- {id: more, kind: task}"
    box = sandbox(steps)
    run = box.start("w")
    run.pause()
    box.advance("2h")
    move(box, run, steps.replace("timeout: 1h,", ""))
    assert run.status == "paused"
    run.resume()
    assert (open_tasks(run), statuses(run, "ask")) == (["ask"], ["waiting"])


def test_an_escalation_that_has_happened_is_not_repeated_and_a_new_one_that_is_past_happens_at_once():
    steps = "- {id: ask, kind: task, roles: [a], escalations: [{after: 1h, remind: true}]}"
    box = sandbox(steps)
    run = box.start("w")
    box.advance("3h")
    move(box, run, steps.replace("true}", "true}, {after: 2h, add_roles: [b]}"))
    assert (run.task().reminders, run.task().roles) == (1, ["a", "b"])


def test_a_scheduled_run_begins_at_the_new_first_step_with_the_new_initial_state():
    box = sandbox("- {id: old, kind: task}")
    run = box.start("w", start_at="2030-02-01T00:00:00Z")
    move(box, run, "- {id: new, kind: timer, duration: '${ state.nap }'}", "state: {nap: 90d}")
    assert run.status == "scheduled"
    box.advance("30d")
    assert waits(run) == [("new", "timer")]


def test_an_incident_in_a_business_reference_that_is_gone_is_retried_past_it():
    box = sandbox("- {id: one, kind: assign, business_reference: {key: '${ input.missing }'}}")
    run = box.start("w")
    move(box, run, "- {id: one, kind: assign}")
    run.incident().retry()
    assert run.status == "completed"


ASK = "- {id: ask, kind: task, next: then}\n"
SETS_BEHIND = "- {id: before, kind: assign, set: {fee: 1}, next: ask}\n"


@pytest.mark.parametrize(
    ("header", "steps"),
    [
        ("", SETS_BEHIND + ASK + "- {id: then, kind: end, output: '${ state.fee }'}"),
        ("output: ${ state.fee }", SETS_BEHIND + ASK + "- {id: then, kind: assign}"),
        ("", SETS_BEHIND + "- {id: ask, kind: task, set: {fee: '${ state.fee + 1 }'}}"),
        (
            "state: {fee: 0}",
            ASK + "- {id: then, kind: decision, next: [{to: use, when: 'false', set: {fee: 1}}, use]}\n"
            "- {id: use, kind: end, output: '${ state.fee }'}",
        ),
        ("input_schema: {required: [fee]}", ASK + "- {id: then, kind: end, output: '${ input.fee }'}"),
    ],
)
def test_a_key_that_will_be_read_and_that_the_run_lacks_is_named(header, steps):
    assert ".fee`, which the run does not have" in refusal("- {id: ask, kind: task}", steps, header)


@pytest.mark.parametrize(
    "steps",
    [
        SETS_BEHIND
        + "- {id: ask, kind: task, set: {fee: 2}, next: then}\n- {id: then, kind: end, output: '${ state.fee }'}",
        SETS_BEHIND + ASK + "- {id: then, kind: end, output: '${ has(state.fee) ? state.fee : 0 }'}",
        "- {id: before, kind: assign, set: {fee: 1}, next: use}\n"
        "- {id: use, kind: assign, set: {more: '${ state.fee }'}, next: ask}\n- {id: ask, kind: task}",
        ASK + "- {id: then, kind: fork, next: [a, b]}\n- {id: a, kind: assign, set: {fee: 1}, next: meet}\n"
        "- {id: b, kind: assign, next: meet}\n- {id: meet, kind: join, set: {more: '${ state.fee }'}}",
    ],
)
def test_a_key_that_is_set_on_the_way_or_asked_for_or_read_behind_the_run_is_no_obstacle(steps):
    box = sandbox("- {id: ask, kind: task}")
    run = box.start("w")
    move(box, run, steps)
    run.task().complete()
    assert run.status == "completed"
