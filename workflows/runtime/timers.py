"""Wakeups that only tell a run that its time has come."""

import time
from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from workflows import bus
from workflows.engine import events
from workflows.models import Run
from workflows.runtime import children, matching, store, unlocked
from workflows.runtime.transition import Transition, cause_of, woken

_MOST_AT_ONCE = 100
_LONGEST_SCREENING = 0.05  # seconds. Costly steps must not keep the worker from claiming.


def fire_together(claims: list[bus.Claim]) -> list[bus.Claim]:
    """Most timers are all that their run waits for. Those are read by one statement, and written by one."""
    found, changes, stop_at = store.read_woken(claims), {}, time.monotonic() + _LONGEST_SCREENING
    for claim in claims:
        about = found.get(claim.token)
        if about and about.run and time.monotonic() < stop_at:
            t = Transition(about.run, about.now, cause_of(claim))
            if _comes_first(t, claim.id) and (proposed := t.propose(events.TimerFired(claim.id), claim)):
                changes[claim.id] = proposed[1]
    written = unlocked.write_all(list(changes.values())) if changes else ()
    return [claim for claim in claims if id(changes.get(claim.id)) not in written]


def _comes_first(t: Transition, timer: UUID) -> bool:
    """Whether the snapshot alone shows that `_earlier` has nothing."""
    waits = [execution.wait for execution in t.snapshot.executions.values() if execution.wait]
    from_outside = any(wait.key is not None or wait.reason == "child" for wait in waits)
    return not from_outside and [other for _, other in _pending(t)[:1]] == [timer]


def _pending(t: Transition) -> list[tuple[datetime, UUID]]:
    alarms = sorted((alarm.due, alarm.id) for each in t.snapshot.executions.values() for alarm in each.alarms)
    return [(due, timer) for due, timer in alarms if timer not in t.snapshot.held]


def fire(claim: bus.Claim) -> None:
    with woken(claim) as t:
        live: bus.Claim | None = claim
        for event in _earlier(t, claim.id):
            if live:
                bus.finish(live)  # first, because the event may cancel this very timer
                live = None
            if not t.snapshot.ended:
                t.apply(event)
        t.apply(events.TimerFired(claim.id), live)


def _earlier(t: Transition, timer: UUID) -> Iterator[events.Event]:
    """What happened to the run before this timer fell due, and whose own wakeup is still queued.

    After an outage, workers take a run's wakeups in any order. That must not turn "in time" into "too late".
    """
    pending = _pending(t)
    place = next((place for place, (_, other) in enumerate(pending) if other == timer), None)
    if place is None:
        return
    for due, other in pending[: min(place, _MOST_AT_ONCE)]:
        yield from _arrived_by(t, due)
        yield events.TimerFired(other)
    yield from _arrived_by(t, pending[place][0])


def _arrived_by(t: Transition, due: datetime) -> Iterator[events.Event]:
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


def continue_run(claim: bus.Claim) -> None:
    with woken(claim) as t:
        t.apply(events.Continued(), claim)
