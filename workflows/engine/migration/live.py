"""What becomes of a live step's wait and timers.

What the new version leaves as it was is not evaluated again. What it changes counts from when the step was entered, as
if the run had been on that version then, so a new deadline may already have passed.
"""

from typing import cast

from msgspec.structs import replace

from workflows.engine import effects, outcomes, waits
from workflows.engine.behaviour import StepKind, kind_of
from workflows.engine.migration import tasks
from workflows.engine.migration_plan import Action, Move, same_fields
from workflows.engine.snapshot import BEFORE_WORK, Execution, Stage, Wait
from workflows.language import model


def carry(move: Move, execution: Execution, before: model.Step) -> None:
    had, wait = execution.alarms, execution.wait
    if execution.incident:
        move.report("incident", "kept", execution, execution.incident.id)
    if execution.iteration and execution.ending is None:
        _carry_timeout(move, execution, before)
        if why := kind_of(move.machine, execution).migrate(move, execution, cast("StepKind", before)):
            _begin_afresh(move, execution, why)
        elif wait:
            _keep(move, execution, wait, before)
    for alarm in had:
        action: Action = "kept" if alarm in execution.alarms else "dropped"
        move.report("timer", action, execution, alarm.id, purpose=alarm.purpose, due=alarm.due)
    for alarm in execution.alarms:
        if alarm not in had:
            move.report_new_timer(execution, alarm.purpose, alarm.due, alarm.id)


def _carry_timeout(move: Move, execution: Execution, before: model.Step) -> None:
    machine, wait = move.machine, execution.wait
    if execution.owner or same_fields(before, machine.step(execution), "timeout"):
        return
    if execution.stage is Stage.EXPIRE:
        execution.stage = Stage.UNTIL
    stopped = any(outcomes.is_stopped(part) for part in (execution, *machine.items(execution)))
    if stopped or execution.stage in (*BEFORE_WORK, Stage.EXIT):  # the timeout starts with the work, or with the retry
        return
    if wait and not (before.makes_calls or before.lookup_call):
        since = wait.since
    else:
        since = machine.now if execution.incident else move.rows[execution.id].started_at
    due = waits.timeout_to_set(move.at(since), replace(execution, alarms=()))
    waits.replace_alarms(machine, execution, "timeout", [(due, None)] if due else [])


def _begin_afresh(move: Move, execution: Execution, why: str) -> None:
    machine, wait = move.machine, execution.wait
    if wait and wait.reason == "task" and wait.token:
        machine.emit(effects.WithdrawTask(wait.token, "the run was migrated"))
        move.report("task", "dropped", execution, wait.token, note=why)
    else:
        move.report("signal" if wait and wait.signal else "call", "dropped", execution, note=why)
    waits.end(machine, execution)
    execution.failures, execution.losses, execution.asked = 0, 0, None
    machine.goto(execution, Stage.WORK)


def _keep(move: Move, execution: Execution, wait: Wait, before: model.Step) -> None:
    if wait.reason == "task":
        if (escalations := tasks.revise(move, move.at(wait.since), execution, before)) is not None:
            waits.replace_alarms(move.machine, execution, "escalation", escalations)
    elif wait.reason in ("call", "retry", "child"):
        same = same_fields(before, move.machine.step(execution), "input", "workflow")
        note = None if same else "It goes on as it began, and not with the new version's input."
        move.report("child" if wait.reason == "child" else "call", "kept", execution, wait.token, note=note)
