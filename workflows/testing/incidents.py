"""Incidents, and an operator's answers to them."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import UUID

from msgspec import UNSET

from workflows.engine import effects, events
from workflows.language import python_data
from workflows.language.data import Json, JsonObject
from workflows.testing.rows import RunRows

if TYPE_CHECKING:
    from workflows.testing.world import World


@dataclass(eq=False)
class Incident:
    step: str
    index: int | None
    status: str
    error: JsonObject
    _world: World = field(repr=False)
    _run: RunRows = field(repr=False)
    _id: UUID = field(repr=False)
    idempotency_key: str | None = None  # of its call, if that has or may have taken effect

    def retry(self, state: JsonObject | None = None) -> None:
        """Merges `state` into the run's, and resumes at the point that failed."""
        self._world.act(self._run, events.Retry(self._id, _given(state or {}, "state")))

    def skip(self, result: Json = UNSET) -> None:
        """Goes on as if the step had given `result`. Without one, its `set` is left out."""
        self._world.act(self._run, events.Skip(self._id, _given(result, "result")))

    def fail(self) -> None:
        """Fails the run. For a compensation, leaves its entry failed and goes on with the next."""
        self._world.act(self._run, events.GiveUp(self._id))

    def happened(self, result: Json = UNSET, *, keep: bool = False) -> None:
        """The call in doubt took effect, with this result. If its step is over, it is undone, or with `keep` kept."""
        self._world.act(self._run, events.ItHappened(self._id, _given(result, "result"), keep))

    def did_not_happen(self) -> None:
        """The call in doubt had no effect."""
        self._world.act(self._run, events.ItDidNotHappen(self._id))


def _given(value: Json, name: str) -> Json:
    return value if value is UNSET else copy.deepcopy(python_data.as_json(value, (name,)))


def save(effect: effects.SaveIncident, world: World, run: RunRows) -> None:
    index = run.steps[effect.step_run].index if effect.step_run else None
    incident = run.incidents.setdefault(effect.id, Incident(effect.step, index, "", {}, world, run, effect.id))
    incident.status, incident.error = effect.status, effect.error.as_json()
    incident.idempotency_key = str(effect.idempotency_key) if effect.idempotency_key else None
