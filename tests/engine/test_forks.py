import pytest

from tests.engine.harness import open_tasks, sandbox, start, statuses
from workflows.engine import effects
from workflows.testing import HOLD, Sandbox


def finish(run, *steps):
    for step in steps:
        run.task(step).complete()


def test_a_fork_starts_every_edge_that_holds_in_order_and_the_join_waits_for_just_those():
    run = start("""
    - {id: split, kind: fork, next: [c, {to: b, when: "false"}, {to: a, set: {with_a: true}}]}
    - {id: a, kind: task, next: meet}
    - {id: b, kind: task, next: meet}
    - {id: c, kind: task, next: meet}
    - {id: meet, kind: join}
    """)
    assert open_tasks(run) == ["c", "a"]
    finish(run, "a")
    assert "meet" not in run.path
    finish(run, "c")
    assert (run.output, statuses(run, "meet")) == ({"with_a": True}, ["completed"])


def test_branches_that_arrive_together_fire_the_join_once():
    run = start("- {id: split, kind: fork, next: [meet, meet, meet]}\n- {id: meet, kind: join}")
    assert (run.status, run.path) == ("completed", ["split", "meet"])


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_branch_that_ends_counts_as_done(order):
    run = start("""
    - {id: split, kind: fork, next: [a, b]}
    - {id: a, kind: task, next: meet}
    - {id: b, kind: task}
    - {id: meet, kind: join}
    """)
    finish(run, *order)
    assert (run.status, run.path[-1]) == ("completed", "meet")


@pytest.mark.parametrize("mode", ["all", "any"])
def test_a_join_that_no_branch_reaches_is_passed_over_and_the_enclosing_branch_ends(mode):
    run = start(f"""
    - {{id: outer, kind: fork, next: [inner, done]}}
    - {{id: inner, kind: fork, next: [a, {{to: meet, when: "false"}}]}}
    - {{id: a, kind: task}}
    - {{id: meet, kind: join, mode: {mode}, next: done}}
    - {{id: done, kind: join}}
    """)
    finish(run, "a")
    assert (run.status, run.path) == ("completed", ["outer", "inner", "a", "done"])


def test_a_join_waits_for_a_branch_that_has_forked_again():
    run = start("""
    - {id: outer, kind: fork, next: [a, inner]}
    - {id: a, kind: task, next: done}
    - {id: inner, kind: fork, next: [b, c]}
    - {id: b, kind: task, next: meet}
    - {id: c, kind: task, next: meet}
    - {id: meet, kind: join, next: done}
    - {id: done, kind: join}
    """)
    finish(run, "a", "b", "c")
    assert (run.status, run.path[-2:]) == ("completed", ["meet", "done"])


def test_round_ones_arrivals_do_not_count_in_round_two():
    steps = """
    - {id: split, kind: fork, next: [medical, legal]}
    - {id: medical, kind: task, next: meet}
    - {id: legal, kind: task, next: meet}
    - {id: meet, kind: join, set: {round: "${ state.round + 1 }"}, next: [{to: split, when: state.round < 2}, done]}
    - {id: done, kind: end}
    """
    run = start(steps, "state: {round: 0}")
    finish(run, "medical", "legal", "medical")
    assert (open_tasks(run), run.state) == (["legal"], {"round": 1})
    finish(run, "legal")
    assert run.output == {"round": 2}


def test_when_either_manager_approves_the_others_task_and_timers_go_in_the_same_event():
    box = sandbox("""
    - {id: split, kind: fork, next: [ann, bob]}
    - {id: ann, kind: task, next: first}
    - {id: bob, kind: task, timeout: 2d, escalations: [{after: 1d, remind: true}], next: first}
    - {id: first, kind: join, mode: any, next: after}
    - {id: after, kind: task}
    """)
    run = box.start("w")
    finish(run, "ann")
    _, (_, _, produced) = box.log[run.id]
    gone = [type(effect) for effect in produced if isinstance(effect, effects.WithdrawTask | effects.EndTimer)]
    assert gone == [effects.WithdrawTask, effects.EndTimer, effects.EndTimer]
    assert (open_tasks(run), statuses(run, "bob")) == (["after"], ["withdrawn"])


def test_the_first_arrival_withdraws_nested_branches_and_resolves_their_incidents():
    run = start("""
    - {id: outer, kind: fork, next: [quick, inner]}
    - {id: quick, kind: task, next: first}
    - {id: inner, kind: fork, next: [slow, broken]}
    - {id: slow, kind: task, next: both}
    - {id: broken, kind: assign, set: {x: "${ input.missing }"}, next: both}
    - {id: both, kind: join, next: first}
    - {id: first, kind: join, mode: any}
    """)
    incident = run.incident()
    finish(run, "quick")
    assert (run.status, incident.status, statuses(run, "slow")) == ("completed", "resolved", ["withdrawn"])


def test_an_incident_stops_only_its_own_branch():
    run = start("""
    - {id: split, kind: fork, next: [broken, a]}
    - {id: broken, kind: assign, set: {x: "${ input.missing }"}}
    - {id: a, kind: task, next: b}
    - {id: b, kind: task}
    """)
    finish(run, "a")
    assert (run.status, open_tasks(run)) == ("incident", ["b"])


@pytest.mark.parametrize(("kind", "status"), [("end", "completed"), ("fail", "failed")])
def test_an_end_or_a_fail_withdraws_the_other_branches(kind, status):
    run = start(f"""
    - {{id: split, kind: fork, next: [a, b]}}
    - {{id: a, kind: task, next: stop}}
    - {{id: b, kind: task, next: stop}}
    - {{id: stop, kind: {kind}}}
    """)
    finish(run, "a")
    assert (run.status, run.tasks, statuses(run, "b")) == (status, [], ["withdrawn"])


def nested(target, more=""):
    return start(f"""
    - {{id: outer, kind: fork, next: [before, aside]}}
    - {{id: aside, kind: task, next: done}}
    - {{id: before, kind: task, next: inner}}
    - {{id: inner, kind: fork, next: [a, b]}}
    - {{id: a, kind: task, next: {{to: {target}, interrupt: true}}}}
    - {{id: b, kind: task, next: meet}}
    - {{id: meet, kind: join, next: done}}
    - {{id: done, kind: join}}
    {more}
    """)


@pytest.mark.parametrize(
    ("target", "tasks", "aside"),
    [
        ("before", ["aside", "before"], ["waiting"]),
        ("outer", ["before", "aside"], ["withdrawn", "waiting"]),
        ("done", ["aside"], ["waiting"]),
    ],
)
def test_an_interrupt_leaves_just_the_forks_that_do_not_contain_its_target(target, tasks, aside):
    run = nested(target)
    finish(run, "before", "a")
    assert (open_tasks(run), statuses(run, "b"), statuses(run, "aside")) == (tasks, ["withdrawn"], aside)


def test_a_step_that_only_interrupts_reach_is_outside_all_forks():
    run = nested("rescue", "- {id: rescue, kind: task}")
    finish(run, "before", "a")
    assert open_tasks(run) == ["rescue"]
    finish(run, "rescue")
    assert (run.status, "done" in run.path) == ("completed", False)


WATCHED = """
- {id: split, kind: fork, next: [{to: work, when: input.work}, {to: watch, background: true}]}
- {id: work, kind: task, NEXT}
- {id: watch, kind: signal, signal: stop, next: [{to: stopped, when: result, interrupt: true}, noted]}
- {id: noted, kind: assign}
- {id: stopped, kind: task}
"""
JOINED = WATCHED.replace("NEXT", "next: meet") + "- {id: meet, kind: join}"


@pytest.mark.parametrize("steps", [JOINED, WATCHED.replace("NEXT", "")])
def test_a_watcher_is_withdrawn_when_the_join_fires_or_the_other_branches_have_ended(steps):
    run = start(steps, work=True)
    finish(run, "work")
    assert (run.status, statuses(run, "watch")) == ("completed", ["withdrawn"])


def test_a_watcher_that_ends_changes_nothing_for_the_others():
    run = start(JOINED, work=True)
    run.signal("stop", False)
    assert (open_tasks(run), run.path[-1]) == (["work"], "noted")


def test_a_watcher_can_interrupt_the_work():
    run = start(JOINED, work=True)
    run.signal("stop", True)
    assert (open_tasks(run), statuses(run, "work")) == (["stopped"], ["withdrawn"])


def test_a_fork_where_only_background_edges_hold_has_no_route():
    run = start(JOINED, work=False)
    assert (run.incident().error["code"], run.path) == ("no_route", ["split"])


def test_a_losers_result_is_recorded_but_cannot_move_the_run():
    box = sandbox("""
    - {id: split, kind: fork, next: [slow, quick]}
    - {id: slow, kind: call, tool: t, set: {winner: slow}, next: first}
    - {id: quick, kind: task, set: {winner: quick}, next: first}
    - {id: first, kind: join, mode: any}
    """)
    box.mock("t", HOLD)
    run = box.start("w")
    finish(run, "quick")
    run.held().finish("too late")
    assert (run.output, run.steps[1].status, run.steps[1].output) == ({"winner": "quick"}, "withdrawn", "too late")


def test_forks_may_nest_as_deep_as_a_definition_is_long():
    forks = [{"id": f"f{n}", "kind": "fork", "next": f"f{n + 1}"} for n in range(1100)]
    run = Sandbox({"id": "w", "steps": [*forks, {"id": "f1100", "kind": "assign"}]}).start("w")
    assert (run.status, len(run.path)) == ("completed", 1101)
