"""One transaction on one run: lock it, advance it, write it, and let the other apps do their part.

Where no other app has a part, a transition can be proposed instead, and written by `unlocked`.
"""

from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction

from workflows import bus
from workflows.bus.dispatch import note_stale
from workflows.engine import advance, effects, events, status
from workflows.engine.effects import Effect, Question
from workflows.engine.events import Event
from workflows.engine.snapshot import Closing, Snapshot
from workflows.language.data import Json, JsonObject
from workflows.language.release import Release
from workflows.runtime import releases, statements, store
from workflows.runtime.rows import Rows
from workflows.runtime.store import Cause, StoredRun

BeforeWrite = Callable[[Rows, bool], None]

# Filled by each app's `extensions.py`. A handler runs after the run's own rows are written, and may use the ORM but not
# the network. For a question it returns the answer. For another effect it may return an event, which the run gets next.
effect_handlers: dict[type[Effect], Callable[["Transition", Any], Json]] = {}


@dataclass(frozen=True)
class Watcher:
    """Hears, at the end of a transition, of the lines that it added to the history and of the effects behind them."""

    types: Container[str]  # of the lines that it wants
    condition: str  # SQL: whether `{tenant}` has anyone who listens. If not, its transitions cost nothing more.
    tell: Callable[["Transition", list[JsonObject], list[Effect]], None]


_watchers: list[Watcher] = []


def watch(watcher: Watcher) -> None:
    _watchers.append(watcher)
    statements.watch_conditions.append(watcher.condition)


class Transition:
    def __init__(
        self,
        run: StoredRun,
        now: datetime,
        cause: Cause,
        predecessor: UUID | None = None,
        release: Release | None = None,
    ) -> None:
        self.run, self.now, self.cause, self.predecessor = run, now, cause, predecessor
        self.release = release or releases.load(run.tenant, run.release, run.version)
        self.ending: Closing | None = None  # if the run ended in this transition
        self._advanced: tuple[Event, Snapshot | None, tuple[Snapshot, list[Effect]]] | None = None

    @property
    def snapshot(self) -> Snapshot:
        assert self.run.snapshot
        return self.run.snapshot

    @property
    def status(self) -> str:
        return status.status(self.snapshot)

    def apply(self, event: Event, claim: bus.Claim | None = None, before_write: BeforeWrite | None = None) -> bool:
        """Under the run's lock, advances it to its next wait. Tells whether the event meant anything to it.

        `claim` is the wakeup that the event came by. `before_write` sees each write's rows, and whether it is the last.
        """
        queue, recorded = deque([event]), True
        lines: list[JsonObject] = []
        all_done: list[Effect] = []
        while queue:
            given = queue.popleft()
            snapshot, done = self._advance(given)
            if not done and given is event:
                _discard(claim)
                return False
            asked = done[-1] if done and isinstance(done[-1], Question) else None
            rows = self._rows(given, done, recorded=recorded)
            if before_write:
                before_write(rows, asked is None)
            change = store.change(self.run, snapshot, rows, self.now, self.cause, claim if given is event else None)
            if not store.write([change], locked=True):
                raise bus.Stale
            self.run.snapshot = snapshot
            for effect in done:
                if handler := effect_handlers.get(type(effect)):
                    value = handler(self, effect)
                    if effect is asked:
                        queue.appendleft(events.Answered(type(effect).__name__, value))
                    elif value is not None:
                        queue.append(value)
            recorded = asked is None or asked.OUTSIDE
            lines += rows.events
            all_done += done
        for watcher in self._watchers_of(lines):
            watcher.tell(self, lines, all_done)
        return True

    def propose(
        self, event: Event, claim: bus.Claim | None = None, before_write: BeforeWrite | None = None
    ) -> tuple["Transition", store.Change] | None:
        """If the event changes only the engine's own rows: the run as it would then be, and the change to write.

        That change needs no lock and no transaction. This transition itself is left as it was.
        """
        snapshot, done = self._advance(event)
        if not done or any(type(effect) in effect_handlers for effect in done):
            return None
        after = Transition(StoredRun(**vars(self.run)), self.now, self.cause, release=self.release)
        rows = after._rows(event, done, recorded=True)
        if self._watchers_of(rows.events):
            return None
        if before_write:
            before_write(rows, True)
        change = store.change(after.run, snapshot, rows, self.now, self.cause, claim)
        after.run.snapshot = snapshot
        return after, change

    def _advance(self, event: Event) -> tuple[Snapshot, list[Effect]]:
        """A start that could not be proposed is not worked out twice."""
        if self._advanced is None or self._advanced[0] is not event or self._advanced[1] is not self.run.snapshot:
            self._advanced = event, self.run.snapshot, advance(self.release, self.run.snapshot, event, self.now)
        return self._advanced[2]

    def _watchers_of(self, lines: list[JsonObject]) -> list[Watcher]:
        listening = _watchers if self.run.watched else ()
        return [watcher for watcher in listening if any(line["type"] in watcher.types for line in lines)]

    def _rows(self, event: Event, done: list[Effect], *, recorded: bool) -> Rows:
        run = self.run
        run.revision += 1
        rows = Rows(run.tenant, run.id, self.now, run.revision)
        if isinstance(event, events.SignalReceived) and event.step_run is None:
            row = {"id": event.signal, "name": event.name, "payload": event.payload, "sent_by": self.cause.actor}
            rows.signals[event.signal] = row
        for effect in done:
            if isinstance(effect, effects.Happened):
                self._record(rows, effect.type, effect.step, effect.data, given=False)
            elif not isinstance(effect, effects.Accepted):
                rows.add(effect)
            elif recorded:  # an answer that was read from the run's own rows is left out: a replay has those too
                data = msgspec.to_builtins(event)
                self._record(rows, data.pop("type"), effect.step, data, given=True)
        self.ending = rows.ending or self.ending
        if rows.ending and run.awaited_as and not rows.ending.continued_by:
            rows.wake("child_ended", run_id=run.parent, subject=run.id)
        return rows

    def _record(self, rows: Rows, what: str, step: str | None, data: JsonObject, *, given: bool) -> None:
        self.run.sequence += 1
        row = {"type": what, "step": step, "data": data, "given": given}
        rows.events.append({"sequence": self.run.sequence, **row})


def _discard(claim: bus.Claim | None) -> None:
    if claim:
        bus.finish(claim)
        transaction.on_commit(lambda: note_stale(claim))


@contextmanager
def locked(tenant: str, run_id: UUID, cause: Cause) -> Iterator[Transition]:
    """Joins the caller's transaction, if there is one. Whatever the block raises undoes only the block."""
    with transaction.atomic():
        run, now = store.lock(tenant, run_id)
        yield Transition(run, now, cause)


def woken(claim: bus.Claim) -> AbstractContextManager[Transition]:
    assert claim.run_id
    return locked(claim.tenant_id, claim.run_id, cause_of(claim))


def cause_of(claim: bus.Claim) -> Cause:
    return Cause(text=str(claim))
