"""A class's `triggers`. An argument means what the format's field of that name means; None omits it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal, NotRequired, TypedDict

from workflows.language.classes.origins import Written
from workflows.language.data import Json


class TriggerSignal(TypedDict):
    name: str
    key: str
    payload: NotRequired[Json]


@dataclass(frozen=True, eq=False)
class Trigger(Written):
    KIND: ClassVar[str]

    id: str
    _: KW_ONLY
    input: Mapping[str, Json] | str | None = None


@dataclass(frozen=True, eq=False)
class OnSchedule(Trigger):
    """Starts a run at each instant that a cron line plans."""

    KIND = "cron"
    cron: str
    _: KW_ONLY
    timezone: str | None = None
    catch_up: Literal["latest", "all", "none"] | None = None
    overlap: Literal["allow", "skip"] | None = None


@dataclass(frozen=True, eq=False)
class OnEvent(Trigger):
    """Starts or signals a run when a connection receives an event."""

    KIND = "event"
    connection: str
    _: KW_ONLY
    events: Sequence[str] | None = None
    when: str | None = None
    signal: TriggerSignal | None = None
