"""The one write path: `submit` gives a run an event, and commits what follows from it.

It first advances the run without a lock, and writes the change in a commit that it shares with other threads. The
statement admits the change only if the run has not moved meanwhile. After a conflict, or if the event needs more than
that one statement, it locks the run and advances it in a transaction. A change that was not admitted wrote nothing.

An operation that must look at the run before it knows its event opens `locked`, and calls `apply`.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar
from uuid import UUID

from django.db import DatabaseError, transaction

from workflows import bus
from workflows.bus.dispatch import note_stale
from workflows.db import clock, database
from workflows.engine.events import Event
from workflows.runtime import store, writes
from workflows.runtime.store import Cause, Seen
from workflows.runtime.transition import BeforeWrite, Change, Transition

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_LARGEST_GROUP = 64

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Command:
    """An event for a run, with whatever must commit together with it."""

    tenant: str
    run: UUID
    event: Event | Callable[[datetime], Event]  # a function is given the database's time
    cause: Cause
    claim: bus.Claim | None = None  # the wakeup that brought the event, which the same write deletes
    seen: Seen | None = None  # the run, if the caller has read it already or it is new
    before_write: BeforeWrite | None = None
    earlier: Callable[[Transition], Iterable[Event]] | None = None  # finds the events that the run must get first
    also: Callable[[], None] | None = None  # more work for the same transaction

    @classmethod
    def of_wakeup(cls, claim: bus.Claim, event: Event, seen: Seen | None = None) -> "Command":
        assert claim.run_id
        return cls(claim.tenant_id, claim.run_id, event, Cause(text=str(claim)), claim, seen)

    def event_at(self, now: datetime) -> Event:
        return self.event if isinstance(self.event, Event) else self.event(now)


class Outcome(NamedTuple):
    transition: Transition  # the run as the event left it
    event: Event
    changed: bool  # False if the event was stale


def submit(command: Command) -> Outcome:
    """Applies the event, in the caller's transaction if there is one.

    Raises `Refused` or `Invalid` if the run rejects the event, and `bus.Stale` if the claim is no longer held.
    """
    transition = None if database.in_transaction() else _without_lock(command)
    if transition:
        event = command.event_at(transition.now)
        if proposed := transition.propose(event, command.claim, command.before_write):
            after, change = proposed
            if id(change) in _groups[change.new, change.woken].join(change):
                return Outcome(after, event, changed=True)
    with transaction.atomic():
        if (seen := command.seen) and seen.run and seen.run.snapshot is None:  # a new run has no row to lock
            return _under_lock(command, transition or Transition(seen.run, seen.now, command.cause))
        return _under_lock(command, Transition(*store.lock(command.tenant, command.run), command.cause))


def submit_ready(commands: Iterable[Command]) -> list[Command]:
    """Writes, by one statement, those of these wakeups' commands that need no lock, and returns them.

    It never waits, so a batch handler may call it. The others are left to `submit`.
    """
    ready = []
    for command in commands:
        if transition := _without_lock(command):
            event = command.event_at(transition.now)
            if proposed := transition.propose(event, command.claim, command.before_write):
                ready.append((command, proposed[1]))
    written = _write_group([change for _, change in ready]) if ready else set()
    return [command for command, change in ready if id(change) in written]


@contextmanager
def locked(tenant: str, run_id: UUID, cause: Cause) -> Iterator[Transition]:
    """Locks a run, in the caller's transaction if there is one. An exception undoes only the block."""
    with transaction.atomic():
        yield Transition(*store.lock(tenant, run_id), cause)


def apply(
    transition: Transition, event: Event, claim: bus.Claim | None = None, before_write: BeforeWrite | None = None
) -> bool:
    """Applies an event to a run that this transaction has locked, or creates. Returns whether it changed anything."""
    changed = transition.apply(event, _write_locked, claim, before_write)
    if claim and not changed:
        bus.finish(claim)
        transaction.on_commit(lambda: note_stale(claim))
    return changed


def _without_lock(command: Command) -> Transition | None:
    """Returns the run, if the command may be tried without its lock."""
    if command.earlier or command.also:
        return None
    seen = command.seen
    if seen is None and command.claim is None:  # wakeups' runs are read in batches, where that pays
        _, seen = store.read(command.tenant, command.run)
    return Transition(seen.run, seen.now, command.cause) if seen and seen.run else None


def _under_lock(command: Command, transition: Transition) -> Outcome:
    claim = command.claim
    for earlier in command.earlier(transition) if command.earlier else ():
        if claim:
            bus.finish(claim)  # first, because the earlier event may cancel this very wakeup
            claim = None
        if not transition.snapshot.ended:
            apply(transition, earlier)
    event = command.event_at(transition.now)
    changed = apply(transition, event, claim, command.before_write)
    if command.also:
        command.also()
    return Outcome(transition, event, changed)


def _write_locked(change: Change) -> None:
    if not _write([change], locked=True):
        raise bus.Stale


def _write_group(changes: list[Change]) -> set[int]:
    """Returns the `id()` of each change that was written. Of two for one run, only the first is tried."""
    first = {change.run: change for change in reversed(changes)}
    with database.borrowed():
        try:
            written = _write(list(first.values()), locked=False)
        except DatabaseError as error:
            if not database.is_reachable():  # nobody knows whether it committed
                raise
            logger.warning("%d transitions are written one by one, because together they failed: %s", len(first), error)
            return set()
    return {id(first[run]) for run in written}


def _write(changes: Sequence[Change], *, locked: bool) -> list[UUID]:
    """Returns the runs whose change was admitted. The changes are of different runs, and alike in `new` and `woken`."""
    first, needed = changes[0], frozenset().union(*(each.writes for each in changes))
    statement = writes.statement(needed, new=first.new, locked=locked, woken=first.woken)
    asked_at = time.monotonic()
    ((written, now, _),) = database.execute(statement, {"changes": f"[{b','.join(c.row for c in changes).decode()}]"})
    clock.note(now, asked_at)
    return list(written)


@dataclass(eq=False, slots=True)
class _Entry(Generic[_In, _Out]):
    item: _In
    turn: threading.Lock = field(default_factory=threading.Lock)  # released when it is done, or is to lead
    outcome: tuple[_Out] | BaseException | None = None


class GroupCommit(Generic[_In, _Out]):
    """Lets threads share a commit. Items that arrive during one commit go into the next, so nobody waits for a timer.

    The first thread in the queue does the work for its group, and then wakes the first of the next group.
    """

    def __init__(self, work: Callable[[list[_In]], _Out]) -> None:
        self._work, self._lock = work, threading.Lock()
        self._queue: list[_Entry[_In, _Out]] = []

    def join(self, item: _In) -> _Out:
        """Returns what the work returned for this item's group, or raises what it raised."""
        entry: _Entry[_In, _Out] = _Entry(item)
        entry.turn.acquire()
        try:
            with self._lock:
                self._queue.append(entry)
                leads = len(self._queue) == 1
            if not leads:
                entry.turn.acquire()
            if entry.outcome is None:
                self._lead()
        except BaseException:  # such as Ctrl-C while it waited
            self._leave({entry})
            raise
        assert entry.outcome
        if isinstance(entry.outcome, BaseException):
            raise entry.outcome
        return entry.outcome[0]

    def _lead(self) -> None:
        with self._lock:
            group = self._queue[:_LARGEST_GROUP]
        outcome: tuple[_Out] | BaseException
        try:
            outcome = (self._work([entry.item for entry in group]),)
        except BaseException as error:
            outcome = error
        for entry in group:
            entry.outcome = outcome
        self._leave(set(group))
        for entry in group[1:]:
            entry.turn.release()

    def _leave(self, gone: set[_Entry[_In, _Out]]) -> None:
        with self._lock:
            first = self._queue[:1]
            self._queue = [entry for entry in self._queue if entry not in gone]
            if self._queue and self._queue[0] is not first[0]:
                self._queue[0].turn.release()


# One for each form of the statement, by `(new, woken)`.
_groups = {form: GroupCommit(_write_group) for form in ((True, False), (False, True), (False, False))}
