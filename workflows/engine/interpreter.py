"""`advance`: apply one event, then move every execution that can move."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from workflows.engine import (
    alarms,
    branches,
    closing,
    each,
    effects,
    events,
    failures,
    flow,
    kinds,
    loose_ends,
    opening,
    operator_actions,
    repairs,
)
from workflows.engine.effects import Effect
from workflows.engine.events import Event
from workflows.engine.kinds import agent, call, exits, signal, subworkflow, task
from workflows.engine.machine import AnswerMismatch, Asked, Machine
from workflows.engine.migration import migrate
from workflows.engine.outcomes import Fault, open_incident
from workflows.engine.snapshot import Execution, Failure, Snapshot, Stage
from workflows.language.expressions import ExpressionError
from workflows.language.release import Release

STEPS_PER_TURN = 100  # then a worker goes on, so that a long loop holds no request and no lock for long


def _continued(m: Machine, _: events.Continued) -> None:
    if m.snapshot.yielded:
        m.accept()
        m.snapshot.yielded = False


def _answered(m: Machine, event: events.Answered) -> None:
    m.accept()
    m.answer = event


_HANDLERS: dict[type[Event], Callable[[Machine, Any], None]] = {
    events.Continued: _continued,
    events.Answered: _answered,
    events.TimerFired: alarms.on_fired,
    events.CallEnded: kinds.on_call_ended,
    events.CallReturned: call.on_returned,
    events.TaskCompleted: kinds.on_task_completed,
    events.TaskRefused: task.on_refused,
    events.SignalReceived: signal.on_received,
    events.ChildEnded: subworkflow.on_ended,
    events.Cancel: operator_actions.cancel,
    events.Terminate: operator_actions.terminate,
    events.Pause: operator_actions.pause,
    events.Resume: operator_actions.resume,
    events.Migrated: migrate,
    events.Retry: repairs.retry,
    events.Skip: repairs.skip,
    events.GiveUp: repairs.give_up,
    events.ItHappened: repairs.it_happened,
    events.ItDidNotHappen: repairs.it_did_not_happen,
}

_STAGES: dict[Stage, Callable[[Machine, Execution], None]] = {
    Stage.OPEN: opening.open_run,
    Stage.ARRIVE: branches.arrive,
    Stage.ENTER: flow.enter,
    Stage.GUARD: flow.guard,
    Stage.WORK: flow.work,
    Stage.ATTEMPT: kinds.attempt,
    Stage.CONVERSE: agent.converse,
    Stage.FEED: each.feed,
    Stage.UNTIL: each.test_until,
    Stage.EXPIRE: failures.expire,
    Stage.SET: flow.apply_set,
    Stage.REFERENCE: flow.apply_reference,
    Stage.ROUTE: flow.route,
    Stage.FAIL: failures.handle,
    Stage.EXIT: exits.leave_run,
}


Watch = Callable[[Snapshot, Execution], None]


def advance(
    release: Release, snapshot: Snapshot | None, event: Event, now: datetime, watch: Watch | None = None
) -> tuple[Snapshot, list[Effect]]:
    """A stale event gives no effects. Raises `Refused` or `Invalid` for an event that its sender must hear about.

    `watch` sees the run just before it enters each step.
    """
    if isinstance(event, events.Started):
        m = opening.start(release, event, now)
        m.snapshot.spent = STEPS_PER_TURN if event.inherited else 0
    else:
        assert snapshot, "only `Started` comes without a snapshot"
        _require_in_turn(snapshot, event)
        m = Machine(release, snapshot.copy(), now)
        _HANDLERS[type(event)](m, event)
        if not m.effects:
            return snapshot, []
        if not isinstance(event, events.Answered):
            m.snapshot.spent = 0
    with suppress(Asked):
        _run(m, watch)
    m.snapshot.agenda = list(m.agenda)
    return m.snapshot, m.effects


def _require_in_turn(snapshot: Snapshot, event: Event) -> None:
    """A question is followed by its answer and by nothing else."""
    asked = snapshot.asking.question if snapshot.asking else None
    answered = event.question if isinstance(event, events.Answered) else None
    if asked != answered:
        raise AnswerMismatch(f"The run has asked {asked or 'nothing'}, and got {answered or type(event).__name__}.")


def _run(m: Machine, watch: Watch | None) -> None:
    """Whoever asked is still first in line, so the first move must take the answer."""
    moved = True
    while moved:
        moved = _next_move(m, watch)
        if m.answer:
            raise AnswerMismatch(f"The answer to {m.snapshot.asking} was not taken.")


def _next_move(m: Machine, watch: Watch | None) -> bool:
    """Tells whether there may be another."""
    snapshot, m.moving = m.snapshot, None
    if snapshot.recall:
        call.recall(m)
        return True
    if snapshot.reports:
        loose_ends.review(m)
        return True
    if snapshot.paused or not m.agenda:  # in a run that has ended, only an undo can be on it
        loose_ends.account(m)
        return not snapshot.paused and (bool(m.agenda) or closing.settle(m))
    execution = snapshot.executions[next(iter(m.agenda))]
    counts = execution.stage is Stage.ENTER or (execution.stage is Stage.WORK and execution.owner is not None)
    if counts and snapshot.spent >= STEPS_PER_TURN and not m.answer:
        _yield_to_worker(m)
        return False
    if watch and execution.stage is Stage.ENTER:
        watch(snapshot, execution)
    _move(m, execution)
    snapshot.spent += counts
    return True


def _move(m: Machine, execution: Execution) -> None:
    del m.agenda[execution.id]
    m.moving = execution.id
    try:
        _STAGES[execution.stage](m, execution)
    except Asked:
        m.goto(execution, execution.stage)
        raise
    except ExpressionError as error:
        open_incident(m, execution, Failure("expression_error", str(error)))
    except Fault as fault:
        open_incident(m, execution, fault.failure)


def _yield_to_worker(m: Machine) -> None:
    if not m.snapshot.yielded:
        m.snapshot.yielded = True
        m.emit(effects.Continue(m.new_id()))
