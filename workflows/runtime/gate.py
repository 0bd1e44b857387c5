"""Where a call can be held up before its attempt begins, for the sake of its connection.

A call that is held up goes back on the bus as never delivered, so a cancel or a pause can still recall it. One that
came while a worker had the claim has missed that chance, so the call goes back under its run's lock, and the run is
told.
"""

from typing import Protocol
from uuid import UUID

from workflows import bus
from workflows.bus import store
from workflows.engine.events import CallReturned
from workflows.engine.snapshot import Snapshot
from workflows.runtime.transition import woken


class Gate(Protocol):
    def enter(self, claim: bus.Claim, connection: str) -> bool:
        """Whether the work may begin now."""

    def queue(self, claim: bus.Claim, connection: str) -> None:
        """In the transaction that parks the wakeup. The gate makes it due again when its turn comes."""

    def leave(self, wakeups: list[UUID]) -> None:
        """In the transaction that deletes these wakeups, whether or not they came by the gate."""


_gates: list[Gate] = []


def install(gate: Gate) -> None:
    _gates.append(gate)
    store.on_removed.append(gate.leave)


def admits(claim: bus.Claim, connection: str | None) -> bool:
    """If not, the claim is given up."""
    for gate in _gates:
        if connection is not None and not gate.enter(claim, connection):
            with woken(claim) as t:
                if not store.park(claim):
                    raise bus.Stale
                gate.queue(claim, connection)
                if not _is_wanted(t.snapshot, claim):
                    t.apply(CallReturned(claim.id))
            return False
    return True


def _is_wanted(snapshot: Snapshot, claim: bus.Claim) -> bool:
    execution = snapshot.executions.get(claim.about)
    return not snapshot.paused and bool(execution and execution.wait and execution.wait.token == claim.id)


def leave(claim: bus.Claim, connection: str | None) -> None:
    if connection is not None:
        for gate in _gates:
            gate.leave([claim.id])
