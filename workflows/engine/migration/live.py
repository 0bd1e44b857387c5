"""What becomes of a live step's wait and timers.

What the new version leaves as it was is not evaluated again. What it changes counts from when the step was entered, as
if the run had been on that version then, so a new deadline may already have passed.
"""

import copy
from datetime import datetime

from msgspec.structs import replace

from workflows.engine import effects, outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.kinds import timer
from workflows.engine.machine import Machine
from workflows.engine.migration import tasks
from workflows.engine.migration.plan import Action, Move, cannot
from workflows.engine.snapshot import Execution, Purpose, Stage, Wait
from workflows.language import fields, model
from workflows.language.data import JsonObject, timestamp_text

_NOT_AT_WORK = (Stage.OPEN, Stage.ARRIVE, Stage.ENTER, Stage.GUARD, Stage.WORK, Stage.EXIT)


def carry(move: Move, execution: Execution, before: model.Step) -> None:
    had, wait = execution.alarms, execution.wait
    if execution.incident:
        move.report("incident", "kept", execution, execution.incident.id)
    if execution.iteration and execution.ending is None:
        _carry_timeout(move, execution, before)
        if why := _why_afresh(move, execution, before):
            _begin_afresh(move, execution, why)
        elif wait:
            _keep(move, execution, wait, before)
    for alarm in had:
        action: Action = "kept" if alarm in execution.alarms else "dropped"
        move.report("timer", action, execution, alarm.id, purpose=alarm.purpose, due=alarm.due)
    for alarm in execution.alarms:
        if alarm not in had:
            move.report_new_timer(execution, alarm.purpose, alarm.due, alarm.id)


def _at(move: Move, moment: datetime) -> Machine:
    """For evaluating as of an earlier time. What is done to it is thrown away."""
    return Machine(move.m.release, copy.copy(move.m.snapshot), moment)


def _set_alarms(
    m: Machine, execution: Execution, purpose: Purpose, wanted: list[tuple[datetime, JsonObject | None]]
) -> None:
    for alarm in execution.alarms:
        if alarm.purpose == purpose and (alarm.due, alarm.escalation) in wanted:
            wanted.remove((alarm.due, alarm.escalation))
        elif alarm.purpose == purpose:
            execution.alarms = tuple(other for other in execution.alarms if other is not alarm)
            if alarm.id not in m.snapshot.held:
                m.emit(effects.EndTimer(alarm.id, fired=False))
    for due, escalation in wanted:
        waits.set_alarm(m, execution, purpose, due, escalation)


def _carry_timeout(move: Move, execution: Execution, before: model.Step) -> None:
    m, wait = move.m, execution.wait
    if execution.owner or getattr(before, "timeout", None) == getattr(m.step(execution), "timeout", None):
        return
    if execution.stage is Stage.EXPIRE:
        execution.stage = Stage.UNTIL
    stopped = any(outcomes.is_stopped(part) for part in (execution, *m.items(execution)))
    if stopped or execution.stage in _NOT_AT_WORK:  # the timeout starts with the work, or with the retry
        return
    if wait and before.kind in ("task", "signal", "subworkflow"):
        since = wait.since
    else:
        since = m.now if execution.incident else move.rows[execution.id].started_at
    due = waits.timeout_to_set(_at(move, since), replace(execution, alarms=()))
    _set_alarms(m, execution, "timeout", [(due, None)] if due else [])


def _why_afresh(move: Move, execution: Execution, before: model.Step) -> str | None:
    after, wait = move.m.step(execution), execution.wait
    if isinstance(before, model.Signal) and isinstance(after, model.Signal) and wait:
        value = Evaluator(move.m, execution)
        name = wait.signal if before.signal == after.signal else value.typed("signal", after.signal, fields.to_name)
        key = wait.key if before.key == after.key else value.optional("key", after.key, fields.to_name)
        if (name, key) != (wait.signal, wait.key):
            move.report("signal", "added", execution, note=_awaited(name, key))
            return _awaited(wait.signal, wait.key)
    if not (isinstance(before, model.Call) and isinstance(after, model.Call)):
        return None
    elsewhere = (before.tool, before.connection) != (after.tool, after.connection)
    if wait and wait.reason == "call":
        if elsewhere:
            raise cannot(
                f"A call of `{before.id}` is under way, and its `{after.id}` has another tool or connection. "
                "Pause the run, and try again once the call has ended or been taken back."
            )
    elif elsewhere or (before.approval is None) != (after.approval is None):
        execution.approved = None  # an approval is for one tool and connection
        if wait or execution.stage is Stage.ATTEMPT:
            move.report("call", "added", execution, note="It begins afresh, with the new version's input.")
            return "The call has another tool, connection or need of approval."
    return None


def _awaited(name: str | None, key: str | None) -> str:
    return f"`{name}`" if key is None else f"`{name}`, with the key `{key}`"


def _begin_afresh(move: Move, execution: Execution, why: str) -> None:
    m, wait = move.m, execution.wait
    if wait and wait.reason == "task" and wait.token:
        m.emit(effects.WithdrawTask(wait.token, "the run was migrated"))
        move.report("task", "dropped", execution, wait.token, note=why)
    else:
        move.report("signal" if wait and wait.signal else "call", "dropped", execution, note=why)
    waits.end(m, execution)
    execution.failures, execution.losses, execution.asked = 0, 0, None
    m.goto(execution, Stage.WORK)


def _keep(move: Move, execution: Execution, wait: Wait, before: model.Step) -> None:
    m, after = move.m, move.m.step(execution)
    if wait.reason == "task":
        if (escalations := tasks.revise(move, _at(move, wait.since), execution, before)) is not None:
            _set_alarms(m, execution, "escalation", escalations)
    elif wait.reason == "signal":
        move.report("signal", "kept", execution, note=_awaited(wait.signal, wait.key))
    elif isinstance(before, model.Timer) and isinstance(after, model.Timer):
        if (before.duration, before.until) != (after.duration, after.until):
            due = timer.ends_at(Evaluator(_at(move, wait.since), execution), after)
            _set_alarms(m, execution, "timer", [(due, None)])
            records.save(m, execution, "waiting", input={"until": timestamp_text(due)})
    elif wait.reason != "undo":
        same = all(getattr(before, name, None) == getattr(after, name, None) for name in ("input", "workflow"))
        note = None if same else "It goes on as it began, and not with the new version's input."
        move.report("child" if wait.reason == "child" else "call", "kept", execution, wait.token, note=note)
