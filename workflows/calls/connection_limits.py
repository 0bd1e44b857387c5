"""Where a call can be held up before its attempt begins, for the sake of its connection.

A call that is held up goes back on the bus as never delivered, so a cancel or a pause can still recall it. One that
came while a worker had the claim has missed that chance, so the call goes back under its run's lock, and the run is
told.
"""

from enum import Enum, auto
from typing import Protocol
from uuid import UUID

from workflows import bus
from workflows.bus import store
from workflows.engine.events import CallReturned
from workflows.engine.snapshot import Snapshot
from workflows.runtime import commit
from workflows.runtime.store import Cause


class Entry(Enum):
    HELD_UP = auto()
    FREE = auto()
    TAKES_ROOM = auto()  # the limiter must be told when the work has ended


class Limiter(Protocol):
    def enter(self, claim: bus.Claim, connection: str) -> Entry:
        """Whether the work may begin now."""

    def queue(self, claim: bus.Claim, connection: str) -> None:
        """Queues a wakeup, in the transaction that parks it. The limiter makes it due when its turn comes."""

    def leave(self, wakeups: list[UUID]) -> None:
        """Frees these wakeups' places, if they have any, in the transaction that deletes them."""


_limiters: list[Limiter] = []


def install(limiter: Limiter) -> None:
    _limiters.append(limiter)
    store.on_removed.append(limiter.leave)


def enter(claim: bus.Claim, connection: str | None) -> Entry:
    """Asks whether the call may begin. If not, parks its wakeup and gives up the claim."""
    if connection is None:
        return Entry.FREE
    (limiter,) = _limiters
    if (entry := limiter.enter(claim, connection)) is Entry.HELD_UP:
        assert claim.run_id
        with commit.locked(claim.tenant_id, claim.run_id, Cause(text=str(claim))) as transition:
            if not store.park(claim):
                raise bus.Stale
            limiter.queue(claim, connection)
            if not _is_wanted(transition.snapshot, claim):
                commit.apply(transition, CallReturned(claim.id))
    return entry


def _is_wanted(snapshot: Snapshot, claim: bus.Claim) -> bool:
    execution = snapshot.executions.get(claim.about)
    return not snapshot.paused and bool(execution and execution.wait and execution.wait.token == claim.id)


def leave(claim: bus.Claim, connection: str | None) -> None:
    if connection is not None:
        for limiter in _limiters:
            limiter.leave([claim.id])
