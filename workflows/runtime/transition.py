"""Advances one run with the interpreter, and turns the effects into a `Change` for `commit` to write.

Most effects become rows of that change (`rows`). The others go to `effect_handlers`, in the same transaction.
"""

import hashlib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from django.core.exceptions import ImproperlyConfigured

from workflows import bus
from workflows.engine import advance, effects, events, status
from workflows.engine.effects import Effect, Question
from workflows.engine.events import Event
from workflows.engine.loop import drive
from workflows.engine.migration_plan import Plan
from workflows.engine.snapshot import Closing, Snapshot
from workflows.language.data import Json, JsonObject
from workflows.language.release import Release
from workflows.runtime import releases, statements, store
from workflows.runtime.rows import WRITERS, Rows
from workflows.runtime.store import Cause, StoredRun

BeforeWrite = Callable[["Transition", Rows], None]  # lets a caller add rows of its own to each change

# Filled by each app's `extensions.py`. A handler runs after the run's own rows are written, and may use the ORM but not
# the network. For a question it returns the answer. For another effect it may return an event, which the run gets next.
effect_handlers: dict[type[Effect], Callable[["Transition", Any], Json]] = {}


def require_effect_handlers() -> None:
    """Stops start-up if the interpreter has an effect that the runtime would drop."""
    # `_rows` records the first two in the history, and `migration` applies a `Plan` before the event.
    covered = {effects.Happened, effects.Accepted, Plan, *WRITERS, *effect_handlers}
    if missing := sorted(kind.__name__ for kind in _kinds_of(Effect) if kind not in covered):
        raise ImproperlyConfigured(
            f"Nothing carries out these effects: {', '.join(missing)}. "
            "Give each a writer in `workflows/runtime/rows.py`, or a handler in an app's `extensions.py`."
        )


def _kinds_of(base: type[Effect]) -> Iterator[type[Effect]]:
    for kind in base.__subclasses__():
        if kind is not Question:
            yield kind
        yield from _kinds_of(kind)


@dataclass(frozen=True)
class Change:
    """All that one turn of the interpreter writes, as one element of the parameter of `writes.statement`."""

    run: UUID
    row: bytes
    writes: frozenset[str]  # the parts of the statement that it needs
    new: bool  # it creates the run
    woken: bool  # it deletes the wakeup that caused it


@dataclass(frozen=True)
class Watcher:
    """A listener that is given the new history lines, and their effects, at the end of a transition."""

    types: Container[str]  # of the lines that it wants
    condition: str  # SQL: whether `{tenant}` has anyone who listens. If not, its transitions cost nothing more.
    tell: Callable[["Transition", list[JsonObject], list[Effect]], None]


_watchers: list[Watcher] = []


def watch(watcher: Watcher) -> None:
    _watchers.append(watcher)
    statements.watch_conditions.append(watcher.condition)


class Transition:
    """One run in memory, with the time and the cause of what now happens to it."""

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

    def apply(
        self, event: Event, write: Callable[[Change], None], claim: bus.Claim | None, before_write: BeforeWrite | None
    ) -> bool:
        """Advances the run to its next wait, under its lock. Returns whether the event changed anything.

        Each change is written before its effects' handlers run, so that they can read its rows.
        """
        lines: list[JsonObject] = []
        all_done: list[Effect] = []

        def interpret(given: Event) -> list[Effect]:
            snapshot, done = self._advance(given)
            if not done and given is event:
                return []
            # An answer that was read from the run's own rows stays out of the history: a replay has those rows too.
            asked = all_done[-1] if isinstance(given, events.Answered) else None
            rows = self._rows(given, done, recorded=not isinstance(asked, Question) or asked.OUTSIDE)
            if before_write:
                before_write(self, rows)
            write(_change(self.run, snapshot, rows, self.now, self.cause, claim if given is event else None))
            self.run.snapshot = snapshot
            lines.extend(rows.events)
            all_done.extend(done)
            return [effect for effect in done if type(effect) in effect_handlers]

        drive(event, interpret, lambda effect: effect_handlers[type(effect)](self, effect))
        for watcher in self._watchers_of(lines):
            watcher.tell(self, lines, all_done)
        return bool(all_done)

    def propose(
        self, event: Event, claim: bus.Claim | None = None, before_write: BeforeWrite | None = None
    ) -> tuple["Transition", Change] | None:
        """Returns the run as the event would leave it, and the one change to write. This transition stays as it was.

        Returns None if the event is stale, or needs a handler or a watcher, because those need a transaction.
        """
        snapshot, done = self._advance(event)
        if not done or any(type(effect) in effect_handlers for effect in done):
            return None
        after = Transition(StoredRun(**vars(self.run)), self.now, self.cause, release=self.release)
        rows = after._rows(event, done, recorded=True)
        if self._watchers_of(rows.events):
            return None
        if before_write:
            before_write(after, rows)
        change = _change(after.run, snapshot, rows, self.now, self.cause, claim)
        after.run.snapshot = snapshot
        return after, change

    def _advance(self, event: Event) -> tuple[Snapshot, list[Effect]]:
        """Runs the interpreter. The result is kept, so that `apply` does not repeat the work of `propose`."""
        if self._advanced is None or self._advanced[0] is not event or self._advanced[1] is not self.run.snapshot:
            self._advanced = event, self.run.snapshot, advance(self.release, self.run.snapshot, event, self.now)
        return self._advanced[2]

    def _watchers_of(self, lines: list[JsonObject]) -> list[Watcher]:
        listening = _watchers if self.run.watched else ()
        return [watcher for watcher in listening if any(line["type"] in watcher.types for line in lines)]

    def _rows(self, event: Event, done: list[Effect], *, recorded: bool) -> Rows:
        run = self.run
        run.revision += 1
        rows = Rows(run.tenant, run.id, self.now, run.revision, event)
        if isinstance(event, events.SignalReceived) and event.step_run is None:
            row = {"id": event.signal, "name": event.name, "payload": event.payload, "sent_by": self.cause.actor}
            rows.signals[event.signal] = row
        for effect in done:
            if isinstance(effect, effects.Happened):
                self._record(rows, effect.type, effect.step, effect.data, given=False)
            elif not isinstance(effect, effects.Accepted):
                rows.add(effect)
            elif recorded:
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


def _change(
    run: StoredRun, snapshot: Snapshot, rows: Rows, now: datetime, cause: Cause, claim: bus.Claim | None
) -> Change:
    old, tables = run.snapshot, rows.tables()
    ending, closing = rows.ending, rows.ending or snapshot.closing
    if ending and snapshot.reference.key is not None:
        tables["released_keys"] = True
    row = {
        **vars(run),
        "snapshot": None,
        "run": run.id,
        "now": now,
        "node": store.node(),
        "actor": cause.actor,
        "cause": cause.text,
        "wakeup": claim and claim.id,
        "token": claim and claim.token,
        "started_by": snapshot.run.started_by,
        "status": status.status(snapshot),
        "key": snapshot.reference.key,
        "parts": snapshot.reference.parts or None,
        "waiting_on": status.waiting_on(snapshot),
        "active_steps": len(snapshot.executions),
        "control": msgspec.structs.replace(snapshot, input={}, state={}),
        "output": ending and ending.output,
        "error": closing and closing.error,  # while it is being undone, too
        "continued_by": ending and ending.continued_by,
        "ended_at": ending and now,
        **tables,
    }
    if old is None:
        row |= _data_column("input", snapshot.input)
    if old is None or old.state is not snapshot.state:
        row |= _data_column("state", snapshot.state)
    return Change(run.id, msgspec.json.encode(row), frozenset(tables), old is None, claim is not None)


def _data_column(name: str, value: Json) -> JsonObject:
    text = msgspec.json.encode(value)
    return {name: msgspec.Raw(text), f"{name}_digest": hashlib.blake2b(text, digest_size=16).hexdigest()}
