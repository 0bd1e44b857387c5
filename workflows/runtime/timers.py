"""Wakeups that only tell a run that its time has come."""

from workflows import bus
from workflows.engine import events
from workflows.runtime.transition import woken


@bus.handles("timer")
def _fire(claim: bus.Claim) -> None:
    with woken(claim) as t:
        t.apply(events.TimerFired(claim.id), claim)


@bus.handles("continue")
def _continue(claim: bus.Claim) -> None:
    with woken(claim) as t:
        t.apply(events.Continued(), claim)
