"""Starting and ending a wait, and the alarms that go with it."""

from datetime import datetime
from uuid import UUID

from workflows.engine import effects, records
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Alarm, Execution, Purpose, Stage, Wait
from workflows.language.data import JsonObject
from workflows.language.model import Timed


def begin(m: Machine, execution: Execution, wait: Wait) -> None:
    execution.stage, execution.wait = Stage.WAIT, wait
    if wait.reason in ("task", "timer", "signal"):  # a retried call or child has yet to show that it now works
        records.resolve_incident(m, execution)
    records.save(m, execution, "running" if wait.reason in ("call", "undo") else "waiting")


def end(m: Machine, execution: Execution) -> None:
    """Ends the wait and its alarms. The step's timeout goes on."""
    if execution.wait and execution.wait.key is not None:
        m.emit(effects.StopAwaitingKey(execution.id))
    execution.wait = None
    cancel_alarms(m, execution, "start", "timer", "retry", "escalation")


def waiting_for(m: Machine, step_run: UUID, token: UUID) -> Execution | None:
    execution = m.snapshot.executions.get(step_run)
    return execution if execution and execution.wait and execution.wait.token == token else None


def set_alarm(
    m: Machine, execution: Execution, purpose: Purpose, due: datetime, escalation: JsonObject | None = None
) -> None:
    alarm = Alarm(m.new_id(), purpose, due, escalation)
    execution.alarms += (alarm,)
    m.emit(effects.SetTimer(execution.id if execution.iteration else None, alarm))


def cancel_alarms(m: Machine, execution: Execution, *purposes: Purpose) -> None:
    for alarm in execution.alarms:
        if alarm.purpose in purposes and alarm.id not in m.snapshot.held:
            m.emit(effects.EndTimer(alarm.id, fired=False))
    execution.alarms = tuple(alarm for alarm in execution.alarms if alarm.purpose not in purposes)


def timeout_to_set(m: Machine, execution: Execution) -> datetime | None:
    """When the step times out, counted from now, if it has a timeout that is not running."""
    step = m.step(execution)
    if execution.owner or not isinstance(step, Timed) or step.timeout is None:
        return None
    if any(alarm.purpose == "timeout" for alarm in execution.alarms):
        return None
    evaluator = Evaluator(m, execution)
    return evaluator.optional("timeout", step.timeout, evaluator.deadline)
