"""One module for each kind of step that has work of its own. The other kinds only set state and take edges."""

from collections.abc import Callable
from typing import Any

from workflows.engine.kinds import call, decision, saga, signal, subworkflow, task, timer
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution

STARTS: dict[str, Callable[[Machine, Execution, Any], None]] = {
    "call": call.start,
    "commit": saga.start,
    "compensate": saga.start,
    "decision": decision.start,
    "signal": signal.start,
    "subworkflow": subworkflow.start,
    "task": task.start,
    "timer": timer.start,
}
