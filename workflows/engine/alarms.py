"""What happens when a timer falls due."""

from uuid import UUID

from workflows.engine import effects, failures, outcomes, waits
from workflows.engine.behaviour import kind_of
from workflows.engine.events import TimerFired
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Alarm, Execution, Stage
from workflows.language.expressions import ExpressionError

_ACT_AT_ONCE = ("timeout", "escalation")  # so a pause holds them. The others only put their step on the agenda.


def on_fired(machine: Machine, event: TimerFired) -> None:
    found = _find(machine, event.timer)
    if found is None or event.timer in machine.snapshot.held:
        return
    execution, alarm = found
    machine.accept(execution.step)
    machine.emit(effects.EndTimer(alarm.id, fired=True))
    if machine.snapshot.paused and alarm.purpose in _ACT_AT_ONCE:
        machine.snapshot.held += (alarm.id,)
    else:
        _fire(machine, execution, alarm)


def release_held(machine: Machine) -> None:
    for timer in machine.snapshot.held:
        if found := _find(machine, timer):
            _fire(machine, *found)
    machine.snapshot.held = ()


def _find(machine: Machine, timer: UUID) -> tuple[Execution, Alarm] | None:
    alarms = ((execution, alarm) for execution in machine.live() for alarm in execution.alarms if alarm.id == timer)
    return next(alarms, None)


def _fire(machine: Machine, execution: Execution, alarm: Alarm) -> None:
    execution.alarms = tuple(other for other in execution.alarms if other is not alarm)
    if alarm.purpose == "timeout" and execution.each and machine.snapshot.paused:
        machine.goto(execution, Stage.EXPIRE)
    elif alarm.purpose == "timeout":
        failures.time_out(machine, execution)
    elif alarm.purpose == "timer":
        _resume(machine, execution, TimerFired(alarm.id))
    elif alarm.escalation and execution.wait and execution.wait.token:
        machine.note("task.escalated", execution, task=str(execution.wait.token), **alarm.escalation)
        machine.emit(effects.EscalateTask(execution.wait.token, **alarm.escalation))
    else:
        waits.end(machine, execution)
        machine.snapshot.start_at = None
        machine.goto(execution, Stage.ENTER if alarm.purpose == "start" else Stage.ATTEMPT)


def _resume(machine: Machine, execution: Execution, event: TimerFired) -> None:
    step, wait = kind_of(machine, execution), execution.wait
    try:
        step.resume(machine, execution, event)
    except (ExpressionError, outcomes.Fault) as error:
        waits.end(machine, execution)
        execution.stage = Stage.WORK  # the timer is spent, so a retry starts the step again
        outcomes.open_incident(machine, execution, outcomes.failure_of(error))
    assert execution.wait is not wait, f"The `resume` of `{step.kind}` must succeed, fail or begin another wait."
