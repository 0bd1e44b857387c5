"""Idempotency keys. They depend on a call's place in its run, and not on the time, so a restore gives them again."""

import hashlib
import json
from uuid import UUID, uuid5

from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution
from workflows.language.data import Json

_KEYED = ("call", "agent", "subworkflow", "continue_with")


def of_step(m: Machine, execution: Execution) -> UUID | None:
    """Only for a step that makes calls, starts a run that may, or has an undo that may."""
    step, run = m.step(execution), m.snapshot.run
    if step.kind not in _KEYED and not step.compensation:
        return None
    return derived(run.origin or run.id, f"{step.id} {execution.iteration + m.snapshot.vacated.get(step.id, 0)}")


def of(execution: Execution) -> UUID:
    return execution.key or execution.id


def derived(key: UUID, name: str) -> UUID:
    return uuid5(key, name)


def digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
