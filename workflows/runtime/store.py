"""A run is read by one statement, which locks it, and written by one."""

import hashlib
import os
import socket
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal
from uuid import UUID

import msgspec

from workflows import bus, database
from workflows.engine import status
from workflows.engine.snapshot import FORMAT, Snapshot
from workflows.errors import NotFound
from workflows.language.data import Json, JsonObject
from workflows.models import RunSnapshot
from workflows.runtime import statements
from workflows.runtime.rows import Rows

_HOST = socket.gethostname()
_snapshots = msgspec.json.Decoder(Snapshot)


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
    snapshot: Snapshot | None = None  # None until its first write


@dataclass(frozen=True)
class Cause:
    """Why a transition happens, for the history."""

    actor: str | None = None
    text: str = "request"


def node() -> str:
    return f"{_HOST}:{os.getpid()}"


def lock(tenant: str, run_id: UUID) -> tuple[StoredRun, datetime]:
    found = database.execute(statements.LOCK_RUN, {"tenant": tenant, "run": run_id})
    if not found:
        raise NotFound(f"There is no run {run_id}.")
    *columns, control, input_digest, input_text, state_digest, state_text, now = found[0]
    run = StoredRun(run_id, tenant, *columns)
    run.snapshot = snapshot = _snapshots.decode(control)
    if snapshot.format > FORMAT:
        raise RuntimeError(
            f"The run {run_id} was written by a newer Stepwell (format {snapshot.format}). Upgrade this node."
        )
    snapshot.input = msgspec.json.decode(input_text) if input_text else _large(tenant, run_id, "input", input_digest)
    snapshot.state = msgspec.json.decode(state_text) if state_text else _large(tenant, run_id, "state", state_digest)
    return run, now


@lru_cache(maxsize=16)
def _large(tenant: str, run_id: UUID, column: Literal["input", "state"], _digest: str) -> Json:
    """Without this, each of a list's 10,000 items would read and parse the whole list again."""
    return RunSnapshot.objects.of(tenant).values_list(column, flat=True).get(run=run_id)


def write(run: StoredRun, snapshot: Snapshot, rows: Rows, now: datetime, cause: Cause, claim: bus.Claim | None) -> None:
    """With a claim, the write counts only if it also deletes that wakeup. Otherwise it raises, and is rolled back."""
    old, parameters = run.snapshot, rows.parameters()
    writes = ["run", "snapshot"] if old else ["new_run", "new_snapshot"]
    writes += sorted(parameters)
    if rows.ending and snapshot.reference.key is not None:
        writes.append("released_keys")
    if claim:
        writes.append("gate")
        parameters |= {"wakeup": claim.id, "token": claim.token}
    parameters |= _run_columns(run, snapshot, rows, now) | {"actor": cause.actor, "cause": cause.text}
    parameters |= _data_column("state", None if old and old.state is snapshot.state else snapshot.state)
    parameters |= _data_column("input", None if old else snapshot.input)
    if not database.execute(statements.transition(tuple(writes)), parameters)[0][0]:
        raise bus.Stale
    run.snapshot = snapshot


def _run_columns(run: StoredRun, snapshot: Snapshot, rows: Rows, now: datetime) -> JsonObject:
    ending, closing = rows.ending, rows.ending or snapshot.closing
    return {
        **vars(run),
        "run": run.id,
        "now": now,
        "node": node(),
        "started_by": snapshot.run.started_by,
        "status": status.status(snapshot),
        "key": snapshot.reference.key,
        "parts": _text(snapshot.reference.parts or None),
        "waiting_on": _text(status.waiting_on(snapshot)),
        "active_steps": len(snapshot.executions),
        "control": _text(msgspec.structs.replace(snapshot, input={}, state={})),
        "output": _text(ending and ending.output),
        "error": _text(closing and closing.error),  # while it is being undone, too
        "continued_by": ending and ending.continued_by,
        "ended_at": ending and now,
    }


def _data_column(name: str, value: Json) -> JsonObject:
    text = _text(value)
    return {name: text, f"{name}_digest": text and hashlib.blake2b(text.encode(), digest_size=16).hexdigest()}


def _text(value: Json) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()
