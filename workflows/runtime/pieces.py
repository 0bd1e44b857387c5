"""Keeps the large parts of a snapshot in rows of their own, so that a transition writes only those that it changed.

A piece is named by its digest, and the snapshot lists the names. It never changes, so a process may keep it parsed.
"""

import hashlib
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from workflows.db import database
from workflows.engine.snapshot import Snapshot
from workflows.language.data import Json, JsonObject, encode
from workflows.runtime import statements

_LARGE_STATE, _LARGE_VALUE = 32_000, 1_000  # bytes. A smaller state stays whole, so that one statement reads it.
_KEPT = 16 << 20  # bytes of JSON


class _Parsed(NamedTuple):
    value: Any
    size: int


_parsed: LRUCache[tuple[int, str, object], _Parsed] = LRUCache(_KEPT, lambda piece: min(piece.size, _KEPT))
_parsed_lock = threading.Lock()


def split(old: Snapshot | None, new: Snapshot) -> tuple[Snapshot, JsonObject]:
    """Names the pieces in `new`. Returns what is left of it, and the rows to write, by their name in `writes`."""
    texts: dict[str, bytes] = {}
    if old is None or old.state is not new.state:
        new.large = _large_values(old, new.state, texts)
    before, after = names(old), names(new)
    if not (before or after):
        return new, {}
    rows = {
        "pieces": {name: msgspec.Raw(texts[name]) for name in after - before},
        "dropped_pieces": list(before - after),
    }
    rest = replace(new, state=new.state | dict.fromkeys(new.large))  # the keys stay, to keep their order
    return rest, {write: found for write, found in rows.items() if found}


def names(snapshot: Snapshot | None) -> set[str]:
    return set(snapshot.large.values()) if snapshot else set()


def join(tenant: str, snapshot: Snapshot) -> None:
    """Puts its pieces back into a snapshot that was read under its run's lock."""
    if snapshot.large:
        found = _read(tenant, snapshot.run.id, set(snapshot.large.values()), Json)
        snapshot.state = snapshot.state | {key: found[name] for key, name in snapshot.large.items()}


def _large_values(old: Snapshot | None, state: JsonObject, texts: dict[str, bytes]) -> dict[str, str]:
    if not (old and old.large) and len(encode(state)) < _LARGE_STATE:
        return {}
    large = {}
    for key, value in state.items():
        if old and key in old.large and old.state[key] is value:
            large[key] = old.large[key]
        elif len(text := encode(value)) >= _LARGE_VALUE:
            large[key] = _name(text, texts)
    return large


def _name(text: bytes, texts: dict[str, bytes]) -> str:
    name = hashlib.blake2b(text, digest_size=16).hexdigest()
    texts[name] = text
    return name


def _read(tenant: str, run: UUID, wanted: set[str], kind: object) -> Mapping[str, Any]:
    with _parsed_lock:
        found = {name: piece.value for name in wanted if (piece := _parsed.get((run.int, name, kind)))}
    if missing := list(wanted - found.keys()):
        for name, text in database.execute(statements.READ_PIECES, {"tenant": tenant, "run": run, "names": missing}):
            found[name] = msgspec.json.decode(text, type=kind)
            with _parsed_lock:
                _parsed[run.int, name, kind] = _Parsed(found[name], len(text))
    return found
