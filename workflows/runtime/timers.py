"""Wakeups that only tell a run that its time has come."""

from collections.abc import Iterator
from datetime import datetime

from workflows import bus
from workflows.engine import events
from workflows.models import Run
from workflows.runtime import children, matching
from workflows.runtime.transition import Transition, woken


@bus.handles("timer")
def _fire(claim: bus.Claim) -> None:
    with woken(claim) as t:
        alarms = (alarm for execution in t.snapshot.executions.values() for alarm in execution.alarms)
        due = next((alarm.due for alarm in alarms if alarm.id == claim.id), None)
        live: bus.Claim | None = claim
        for event in _arrived_by(t, due) if due else ():
            if live:
                bus.finish(live)  # first, because the event may cancel this very timer
                live = None
            if not t.snapshot.ended:
                t.apply(event)
        t.apply(events.TimerFired(claim.id), live)


def _arrived_by(t: Transition, due: datetime) -> Iterator[events.Event]:
    """What came in time, but whose own wakeup is still queued. A backlog must not turn "in time" into "too late"."""
    run = t.run
    waits = [(execution.id, execution.wait) for execution in t.snapshot.executions.values() if execution.wait]
    for step_run, wait in waits:
        if wait.signal and wait.key is not None:
            signal = matching.take(run.tenant, wait.signal, wait.key, wait.since, step_run)
            if signal and signal.created_at <= due:
                yield events.SignalReceived(signal.id, signal.name, signal.payload, step_run)
    if awaited := [wait.token for _, wait in waits if wait.reason == "child"]:
        ended = Run.objects.of(run.tenant).filter(parent=run.id, awaited_as__in=awaited, ended_at__lte=due)
        yield from children.endings(ended.filter(continued_by=None))


@bus.handles("continue")
def _continue(claim: bus.Claim) -> None:
    with woken(claim) as t:
        t.apply(events.Continued(), claim)
