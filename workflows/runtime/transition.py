"""One transaction on one run: lock it, advance it, write it, and let the other apps do their part."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

import msgspec
from django.db import transaction

from workflows import bus
from workflows.bus.dispatch import note_stale
from workflows.engine import advance, effects, events, status
from workflows.engine.effects import Effect, Question
from workflows.engine.events import Event
from workflows.engine.snapshot import Snapshot
from workflows.language.data import Json, JsonObject
from workflows.runtime import releases, store
from workflows.runtime.rows import Rows
from workflows.runtime.store import Cause, StoredRun

_E = TypeVar("_E", bound=Effect)
_Handler = Callable[["Transition", _E], Json]
_handlers: dict[type[Effect], list[_Handler[Any]]] = {}


class Recorded(Effect, frozen=True):
    """Comes last, once for a whole transition: the lines that it added to the history, and the effects behind them."""

    lines: list[JsonObject]
    effects: list[Effect]


def on(effect: type[_E]) -> Callable[[_Handler[_E]], _Handler[_E]]:
    """Registers a handler, which runs after the run's own rows are written, and may use the ORM but not the network.

    For a question it returns the answer. For another effect it may return an event, which the run gets next.
    """

    def register(handler: _Handler[_E]) -> _Handler[_E]:
        _handlers.setdefault(effect, []).append(handler)
        return handler

    return register


class Transition:
    def __init__(self, run: StoredRun, now: datetime, cause: Cause, predecessor: UUID | None = None) -> None:
        self.run, self.now, self.cause, self.predecessor = run, now, cause, predecessor
        self.release = releases.load(run.tenant, run.release, run.version)

    @property
    def snapshot(self) -> Snapshot:
        assert self.run.snapshot
        return self.run.snapshot

    @property
    def status(self) -> str:
        return status.status(self.snapshot)

    def apply(
        self,
        event: Event,
        claim: bus.Claim | None = None,
        before_write: Callable[[Rows, bool], None] | None = None,
    ) -> bool:
        """Advances the run to its next wait. Tells whether the event meant anything to it.

        `claim` is the wakeup that the event came by. `before_write` sees each write's rows, and whether it is the last.
        """
        queue, recorded, whole = deque([event]), True, Recorded([], [])
        while queue:
            given = queue.popleft()
            snapshot, done = advance(self.release, self.run.snapshot, given, self.now)
            if not done and given is event:
                _discard(claim)
                return False
            asked = done[-1] if done and isinstance(done[-1], Question) else None
            rows = self._rows(given, done, recorded=recorded)
            if before_write:
                before_write(rows, asked is None)
            store.write(self.run, snapshot, rows, self.now, self.cause, claim if given is event else None)
            for effect in done:
                for handler in _handlers.get(type(effect), ()):
                    value = handler(self, effect)
                    if effect is asked:
                        queue.appendleft(events.Answered(type(effect).__name__, value))
                    elif value is not None:
                        queue.append(value)
            recorded = asked is None or asked.OUTSIDE
            whole.lines.extend(rows.events)
            whole.effects.extend(done)
        for handler in _handlers.get(Recorded, ()):
            handler(self, whole)
        return True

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
    return locked(claim.tenant_id, claim.run_id, Cause(text=str(claim)))
