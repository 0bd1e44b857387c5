"""A run is read by one statement, and written by one."""

import hashlib
import os
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal
from uuid import UUID

import msgspec

from workflows import bus
from workflows.db import clock, database
from workflows.engine import status
from workflows.engine.snapshot import FORMAT, Snapshot
from workflows.errors import NotFound
from workflows.language.data import Json, JsonObject
from workflows.models import RunSnapshot
from workflows.runtime import statements, writes
from workflows.runtime.rows import Rows

_HOST = socket.gethostname()
_snapshots = msgspec.json.Decoder(Snapshot)
_encode, _decode = msgspec.json.encode, msgspec.json.decode


@dataclass
class StoredRun:
    id: UUID
    tenant: str
    project: str
    release: UUID
    workflow: str
    version: int
    graph_hash: str
    parent: UUID | None = None
    parent_step_run: UUID | None = None
    awaited_as: UUID | None = None
    sequence: int = 0
    revision: int = 0
    watched: bool = False  # whether anyone listens to this tenant's histories
    snapshot: Snapshot | None = None  # None until its first write


@dataclass(frozen=True)
class Cause:
    """Why a transition happens, for the history."""

    actor: str | None = None
    text: str = "request"


@dataclass(frozen=True)
class Change:
    """A transition, ready to be written."""

    run: UUID
    row: bytes
    writes: frozenset[str]
    new: bool
    woken: bool


@dataclass(frozen=True)
class Woken:
    """What a claimed wakeup is about."""

    release: UUID | None  # with the next two: of its call, if it is one
    step: str | None
    input: Json
    now: datetime
    key: UUID | None  # its step run's idempotency key
    run: StoredRun | None  # if it can be advanced without its lock


def node() -> str:
    return f"{_HOST}:{os.getpid()}"


def lock(tenant: str, run_id: UUID) -> tuple[StoredRun, datetime]:
    found = database.execute(statements.lock_run(), {"tenant": tenant, "run": run_id})
    if not found:
        raise NotFound(f"There is no run {run_id}.")
    now, *columns, input_digest, input_text, state_digest, state_text = found[0]
    run = _stored(
        columns,
        _decode(input_text) if input_text else _large(tenant, run_id, "input", input_digest),
        _decode(state_text) if state_text else _large(tenant, run_id, "state", state_digest),
    )
    return run, now


def read(tenant: str | None, run_id: UUID) -> tuple[str, StoredRun | None, datetime]:
    """Without the lock. It gives the tenant too, and no run if its data is too large to come along."""
    found = database.execute(statements.read_run(), {"tenant": tenant, "run": run_id})
    if not found:
        raise NotFound(f"There is no run {run_id}.")
    now, *columns = found[0]
    return columns[1], _unlocked(columns), now


def read_woken(claims: Sequence[bus.Claim]) -> dict[UUID, Woken]:
    """By token, and without any lock. A stale claim is left out."""
    asked_at = time.monotonic()
    found = database.execute(statements.read_woken(), {"claims": _encode(claims).decode()})
    if found:
        clock.note(found[0][4], asked_at)
    return {
        token: Woken(release, step, given and _decode(given), now, key, _unlocked(columns))
        for token, release, step, given, now, key, *columns in found
    }


def _unlocked(columns: list[Json]) -> StoredRun | None:
    *own, _, input_text, _, state_text = columns
    return _stored(own, _decode(input_text), _decode(state_text)) if input_text and state_text else None


def _stored(columns: list[Json], input: JsonObject, state: JsonObject) -> StoredRun:
    run = StoredRun(*columns[:-1])
    run.snapshot = snapshot = _snapshots.decode(columns[-1])
    if snapshot.format > FORMAT:
        raise RuntimeError(
            f"The run {run.id} was written by a newer Stepwell (format {snapshot.format}). Upgrade this node."
        )
    snapshot.input, snapshot.state = input, state
    return run


@lru_cache(maxsize=16)
def _large(tenant: str, run_id: UUID, column: Literal["input", "state"], _digest: str) -> Json:
    """Without this, each of a list's 10,000 items would read and parse the whole list again."""
    return RunSnapshot.objects.of(tenant).values_list(column, flat=True).get(run=run_id)


def as_stored(snapshot: Snapshot) -> Snapshot:
    """What reading it back would give. A tool may still hold the objects that it returned, and change them."""
    return _snapshots.decode(_encode(snapshot))


def change(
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
        "node": node(),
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
    return Change(run.id, _encode(row), frozenset(tables), old is None, claim is not None)


def _data_column(name: str, value: Json) -> JsonObject:
    text = _encode(value)
    return {name: msgspec.Raw(text), f"{name}_digest": hashlib.blake2b(text, digest_size=16).hexdigest()}


def write(changes: Sequence[Change], *, locked: bool) -> set[UUID]:
    """Of different runs, and all alike in `new` and `woken`. Gives the runs whose change was admitted."""
    first, needed = changes[0], frozenset().union(*(each.writes for each in changes))
    statement = writes.statement(needed, new=first.new, locked=locked, woken=first.woken)
    asked_at = time.monotonic()
    ((written, now, _),) = database.execute(statement, {"changes": f"[{b','.join(c.row for c in changes).decode()}]"})
    clock.note(now, asked_at)
    return set(written)
