from datetime import timedelta

import pytest

from tests.engine.harness import DECLINED, sandbox, start
from workflows.engine import effects
from workflows.testing import Refused


def test_a_task_shows_its_evaluated_fields():
    box = sandbox("""
    - id: review
      kind: task
      title: Review ${ input.id }
      route: /claims/${ input.id }
      priority: ${ 40 + 50 }
      payload: {id: "${ input.id }"}
      defaults: {sum: "${ 2 * 3 }"}
      due: 4 business hours
    """)
    (task,) = box.effects(box.start("w", {"id": "C-1"}), effects.OpenTask)
    assert (task.title, task.task_type, task.route, task.priority) == ("Review C-1", "review", "/claims/C-1", 90)
    assert (task.payload, task.defaults, task.outcomes) == ({"id": "C-1"}, {"sum": 6}, ["done"])
    assert task.due == box.now + timedelta(hours=4)


@pytest.mark.parametrize("outcome", ["yes", "no"])
def test_an_edge_with_an_outcome_holds_when_the_task_ended_with_it(outcome):
    run = start("""
    - {id: ask, kind: task, outcomes: [yes, no], next: [{to: yes, outcome: yes}, {to: no, outcome: no}]}
    - {id: yes, kind: end}
    - {id: no, kind: end}
    """)
    run.task().complete(outcome)
    assert run.path == ["ask", outcome]


@pytest.mark.parametrize(
    ("fields", "roles"),
    [
        ("", ["all"]),
        ("roles: [own]", ["own"]),
        ("roles: [own], runtime_roles: '${ input.r }'", ["now"]),
        ("roles: [own], runtime_roles: '${ [] }'", ["own"]),
    ],
)
def test_the_effective_roles_are_the_first_that_are_not_empty(fields, roles):
    assert start(f"- {{id: a, kind: task, {fields}}}", "roles: [all]", r=["now"]).task().roles == roles


@pytest.mark.parametrize("assignee", ["nobody", "eve"])
def test_an_assignee_who_is_unknown_or_not_eligible_opens_an_incident(assignee):
    steps = (
        '- {id: a, kind: task, roles: [claims], assignee: "${ state.who }", timeout: 1d, escalations: [{after: 1h}]}'
    )
    box = sandbox(steps, f"state: {{who: {assignee}}}", members={"ann": ["claims"], "eve": []})
    run = box.start("w")
    assert (run.status, run.tasks, box.timers(run)) == ("incident", [], [])
    run.incident().retry({"who": "ann"})
    assert (run.status, run.task().assignee) == ("waiting", "ann")


def test_escalations_fire_in_turn_and_the_task_stays_open():
    box = sandbox("""
    - id: a
      kind: task
      roles: [claims]
      escalations: [{after: 1d, remind: true}, {after: 2d, add_roles: [leads]}, {after: 3d, assignee: boss}]
    """)
    task, seen = box.start("w").task(), []
    for _ in range(3):
        box.advance("1d")
        seen.append((task.reminders, task.roles, task.status))
    assert seen == [(1, ["claims"], "open"), (1, ["claims", "leads"], "open"), (1, ["claims", "leads"], "assigned")]


def test_completing_a_task_cancels_its_escalations():
    box = sandbox("- {id: a, kind: task, escalations: [{after: 1d, remind: true}], next: b}\n- {id: b, kind: task}")
    run = box.start("w")
    run.task().complete()
    assert box.timers(run) == []


def test_a_task_that_is_overdue_stays_open():
    box = sandbox("- {id: a, kind: task, due: 1d}")
    run = box.start("w")
    box.advance("2d")
    assert run.task().due < box.now


def test_an_approval_that_comes_after_its_deadline_loses():
    box = sandbox("- {id: a, kind: task, timeout: 1d, failure_policy: continue}")
    task = box.start("w").task()
    box.advance("1d")
    with pytest.raises(Refused, match="withdrawn"):
        task.complete()


def approving(fields=""):
    steps = f"""
    - {{id: split, kind: fork, next: [pay, raise]}}
    - {{id: pay, kind: call, tool: bank, input: {{sum: "${{ state.sum }}"}}, approval: {{roles: [cfo]}}, {fields}}}
    - {{id: raise, kind: signal, signal: raise, set: {{sum: 999}}}}
    """
    box = sandbox(steps, "state: {sum: 5}")
    box.mock("bank", DECLINED, "paid")
    return box.start("w")


def test_a_call_is_made_only_after_approval_and_with_the_input_that_was_shown():
    run = approving()
    task = run.task("pay")
    assert (task.outcomes, task.roles, task.approves["input"]) == (["approve", "reject"], ["cfo"], {"sum": 5})
    run.signal("raise")
    assert run.calls == []
    task.complete("approve")
    assert [call.input for call in run.calls] == [{"sum": 5}]


def test_a_rejection_fails_the_run_by_default():
    run = approving()
    run.task().complete("reject", by="ann")
    assert (run.error["code"], run.error["details"]["completed_by"], run.calls) == ("rejected", "ann", [])


def test_a_rejection_under_the_policy_incident_asks_again_on_retry():
    run = approving("failure_policy: incident")
    run.task().complete("reject")
    run.incident().retry()
    assert (run.task().step, run.calls) == ("pay", [])


def test_a_retry_with_the_approved_input_needs_no_new_approval():
    run = approving()
    run.task().complete("approve")
    run.incident().retry()
    assert (len(run.calls), run.tasks) == (2, [])


def test_a_retry_with_another_input_needs_a_new_approval():
    run = approving()
    run.task().complete("approve")
    run.incident().retry({"sum": 6})
    assert (len(run.calls), run.task().approves["input"]) == (1, {"sum": 6})


def test_a_calls_timeout_covers_its_approval():
    box = sandbox("- {id: pay, kind: call, tool: echo, approval: {roles: [leads]}, timeout: 1d, failure_policy: fail}")
    run = box.start("w")
    box.advance("1d")
    assert (run.error["code"], run.tasks, run.calls) == ("timeout", [], [])
