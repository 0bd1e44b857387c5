"""One module for each kind of step that has work of its own. The other kinds only set state and take edges."""

from collections.abc import Callable
from typing import Any

from workflows.engine import waits
from workflows.engine.events import CallEnded, TaskCompleted
from workflows.engine.kinds import agent, call, decision, saga, signal, subworkflow, task, timer
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution

STARTS: dict[str, Callable[[Machine, Execution, Any], None]] = {
    "agent": agent.start,
    "call": call.start,
    "commit": saga.start,
    "compensate": saga.start,
    "decision": decision.start,
    "signal": signal.start,
    "subworkflow": subworkflow.start,
    "task": task.start,
    "timer": timer.start,
}


# An agent has attempts and approvals as a call has, and goes on after them in its own way.


def attempt(m: Machine, execution: Execution) -> None:
    (agent.attempt if execution.conversation else call.attempt)(m, execution)


def on_call_ended(m: Machine, event: CallEnded) -> None:
    execution = m.snapshot.executions.get(event.step_run)
    if not (execution and execution.conversation):
        call.on_ended(m, event)
    elif not event.late and waits.waiting_for(m, event.step_run, event.call):
        agent.on_ended(m, execution, event)
    else:
        call.on_ended(m, event)
        agent.on_late(m, execution, event)


def on_task_completed(m: Machine, event: TaskCompleted) -> None:
    execution = waits.waiting_for(m, event.step_run, event.task)
    if execution and execution.conversation:
        agent.on_decided(m, execution, event)
    else:
        task.on_completed(m, event)
