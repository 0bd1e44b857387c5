"""What happens when a timer falls due."""

from uuid import UUID

from workflows.engine import effects, failures, outcomes, waits
from workflows.engine.events import TimerFired
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Alarm, Execution, Stage

_ACT_AT_ONCE = ("timeout", "escalation")  # so a pause holds them. The others only put their step on the agenda.


def on_fired(m: Machine, event: TimerFired) -> None:
    found = _find(m, event.timer)
    if found is None or event.timer in m.snapshot.held:
        return
    execution, alarm = found
    m.accept(execution.step)
    m.emit(effects.EndTimer(alarm.id, fired=True))
    if m.snapshot.paused and alarm.purpose in _ACT_AT_ONCE:
        m.snapshot.held += (alarm.id,)
    else:
        _ring(m, execution, alarm)


def release_held(m: Machine) -> None:
    for timer in m.snapshot.held:
        if found := _find(m, timer):
            _ring(m, *found)
    m.snapshot.held = ()


def _find(m: Machine, timer: UUID) -> tuple[Execution, Alarm] | None:
    return next(((execution, alarm) for execution in m.live() for alarm in execution.alarms if alarm.id == timer), None)


def _ring(m: Machine, execution: Execution, alarm: Alarm) -> None:
    execution.alarms = tuple(other for other in execution.alarms if other is not alarm)
    if alarm.purpose == "timeout" and execution.each and m.snapshot.paused:
        m.goto(execution, Stage.EXPIRE)
    elif alarm.purpose == "timeout":
        failures.time_out(m, execution)
    elif alarm.purpose == "timer":
        outcomes.succeed(m, execution)
    elif alarm.escalation and execution.wait and execution.wait.token:
        m.note("task.escalated", execution, task=str(execution.wait.token), **alarm.escalation)
        m.emit(effects.EscalateTask(execution.wait.token, **alarm.escalation))
    else:
        waits.end(m, execution)
        m.snapshot.start_at = None
        m.goto(execution, Stage.ENTER if alarm.purpose == "start" else Stage.ATTEMPT)
