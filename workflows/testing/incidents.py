"""Incidents, and an operator's answers to them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import UUID

from msgspec import UNSET

from workflows.engine import events
from workflows.language import python_data
from workflows.language.data import Json, JsonObject


@dataclass(eq=False)
class Incident:
    step: str
    index: int | None
    status: str
    error: JsonObject
    _act: Callable[[events.Event], None] = field(repr=False)  # gives its run an event
    _id: UUID = field(repr=False)
    idempotency_key: str | None = None  # of its call, if that has or may have taken effect

    def retry(self, state: JsonObject | None = None) -> None:
        """Merges `state` into the run's, and resumes at the point that failed."""
        self._act(events.Retry(self._id, _given(state or {}, "state")))

    def skip(self, result: Json = UNSET) -> None:
        """Goes on as if the step had given `result`. Without one, its `set` is left out."""
        self._act(events.Skip(self._id, _given(result, "result")))

    def fail(self) -> None:
        """Fails the run. For a compensation, leaves its entry failed and goes on with the next."""
        self._act(events.GiveUp(self._id))

    def happened(self, result: Json = UNSET, *, keep: bool = False) -> None:
        """The call in doubt took effect, with this result. If its step is over, it is undone, or with `keep` kept."""
        self._act(events.ItHappened(self._id, _given(result, "result"), keep))

    def did_not_happen(self) -> None:
        """The call in doubt had no effect."""
        self._act(events.ItDidNotHappen(self._id))


def _given(value: Json, name: str) -> Json:
    return value if value is UNSET else copy.deepcopy(python_data.as_json(value, (name,)))
