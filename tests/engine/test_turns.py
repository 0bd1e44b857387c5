"""A run's turn can end before any step. Where it ends must change nothing, and no answer may go astray."""

from random import Random

import pytest
from msgspec.structs import replace

from tests.engine import graphs
from tests.engine.harness import DECLINED, Checked, sandbox
from workflows.engine import advance, effects, evaluation, events, interpreter
from workflows.engine.machine import AnswerMismatch
from workflows.language.expressions import functions
from workflows.testing import Sandbox

PAYSLIP = "id: payslip\nsteps: [{id: done, kind: end, output: '${ input.pay }'}]"


@pytest.mark.parametrize("wait", ["true", "false"])
def test_each_item_starts_one_child_however_costly_its_input(wait):
    box = Sandbox(
        PAYSLIP,
        f"""
        id: payroll
        steps:
          - id: pay
            kind: subworkflow
            workflow: payslip
            wait: {wait}
            each: {{items: "${{ input.people }}"}}
            input: {{pay: "${{ sum(input.rows.filter(r, r.who == item).map(r, r.pay)) }}", who: "${{ item }}"}}
        """,
    )
    rows = [{"who": number % 60, "pay": 1} for number in range(9_000)]
    run = box.start("payroll", {"people": list(range(60)), "rows": rows})
    assert [child.input for child in run.children] == [{"pay": 150, "who": who} for who in range(60)]


def course(seed):
    """All that the runs of a random family do, when a worker goes on at once with a turn that has ended."""
    random = Random(seed)
    (top, *others), _ = graphs.family(random, depth=random.choice([1, 2, 2]))
    for step in top["steps"]:
        if step["kind"] == "subworkflow":  # whose items ask a question where a turn can end
            step |= {"each": {"items": [1, 2, 3], "concurrency": 2}, "input": {"n": "${ item }"}}
    box = Checked(top, *others)
    world, apply = box._world, box._world.apply

    def apply_to_the_next_wait(rows, event):
        apply(rows, event)
        while rows.snapshot.yielded and not rows.snapshot.ended and not getattr(event, "inherited", None):
            apply(rows, events.Continued())

    world.apply = apply_to_the_next_wait
    box.mock("t", *(random.choice(["paid", "paid", "paid", DECLINED]) for _ in range(50)))
    box.start("w")
    for _ in range(12):
        for run in box.runs:
            for task in run.tasks[:1]:
                task.complete(task.outcomes[0], by="clerk")
            for wait in [wait for wait in run.waiting_on if wait["reason"] == "signal"][:1]:
                run.signal(wait["signal"])
            for incident in run.incidents[:1]:
                incident.fail()
        box.advance("7s")
    return [
        (run.workflow, run.status, [(call.step, call.index, call.attempt) for call in run.calls], outline(box, run))
        for run in box.runs
    ]


def outline(box, run):
    """Its effects without their ids, which count the turns too."""
    return [
        (type(effect).__name__, *(getattr(effect, name, None) for name in ("type", "step", "index", "status")))
        for effect in box.effects(run, effects.Effect)
        if not isinstance(effect, effects.Continue | effects.Accepted)
    ]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_costs_and_the_length_of_a_turn_the_effects_are_those_of_an_unbroken_run(seed, monkeypatch):
    monkeypatch.setattr(interpreter, "STEPS_PER_TURN", 1_000_000)
    unbroken = course(seed)
    for steps, cost in ((1, 1_000_000), (Random(seed).choice([2, 3, 7, 100]), Random(seed).choice([1, 5, 50]))):
        monkeypatch.setattr(interpreter, "STEPS_PER_TURN", steps)
        monkeypatch.setattr(evaluation, "_COST_OF_A_STEP", cost)
        assert course(seed) == unbroken


@pytest.fixture
def asking():
    """A run that has just asked for a child."""
    box = sandbox("- {id: a, kind: signal, signal: go, next: b}\n- {id: b, kind: subworkflow, workflow: w}")
    rows = box.start("w")._rows
    snapshot, (*_, question) = advance(
        rows.release, rows.snapshot, events.SignalReceived(rows.identity.id, "go"), box.now
    )
    assert isinstance(question, effects.StartRun)
    return lambda event, **changes: advance(rows.release, replace(snapshot, **changes), event, box.now)


@pytest.mark.parametrize("event", [events.Cancel(), events.Continued(), events.Answered("ClaimKey")])
def test_a_question_is_followed_by_its_own_answer_and_nothing_else(asking, event):
    with pytest.raises(AnswerMismatch):
        asking(event)


@pytest.mark.parametrize("meanwhile", [{"asking": None}, {"paused": True}, {"agenda": []}])
def test_an_answer_that_nobody_takes_stops_the_transaction(asking, meanwhile):
    with pytest.raises(AnswerMismatch):
        asking(events.Answered("StartRun", {"error": {"code": "no", "message": "No."}}), **meanwhile)


def test_a_child_is_not_left_behind_by_a_function_that_fails_the_second_time(monkeypatch):
    values = iter([1])
    monkeypatch.setitem(functions.FUNCTIONS, "fickle", lambda: next(values))
    monkeypatch.setitem(functions.ARITIES, "fickle", (0,))
    parent = "id: w\nsteps: [{id: a, kind: subworkflow, workflow: payslip, input: {pay: '${ fickle() }'}}]"
    with pytest.raises(AnswerMismatch):
        Sandbox(PAYSLIP, parent).start("w")
