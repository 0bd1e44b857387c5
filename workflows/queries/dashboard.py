"""The dashboard's figures: what needs attention, and whether the workers keep up."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Min, QuerySet
from django.urls import reverse
from django.utils.text import slugify

from workflows import bus
from workflows.bus import presence
from workflows.models import DeadLetter, Firing, Incident, Signal, Wakeup
from workflows.queries.wakeups import QUEUES

MOST_COUNTED = 10_000  # counting on would make the page's time grow with the table
BEHIND = timedelta(seconds=30)


@dataclass(frozen=True)
class Count:
    value: int
    more: bool = False  # counting stopped there

    @classmethod
    def of(cls, rows: QuerySet[Any]) -> "Count":
        return cls.up_to(MOST_COUNTED, rows.order_by().values("pk")[: MOST_COUNTED + 1].count())

    @classmethod
    def up_to(cls, most: int, found: int) -> "Count":
        return cls(min(found, most), found > most)

    def __add__(self, other: "Count") -> "Count":
        return Count(self.value + other.value, self.more or other.more)

    def __bool__(self) -> bool:
        return self.value > 0

    def __str__(self) -> str:
        return f"{self.value:,}{'+' * self.more}"


@dataclass(frozen=True)
class Figure:
    """A count of rows that need attention, with a link to their list."""

    label: str
    count: Count
    link: str  # to their list in the portal

    @property
    def name(self) -> str:
        return slugify(self.label).replace("-", "_")


figures: list[Callable[[str], list[Figure]]] = []  # filled by the other apps' `extensions.py`


@dataclass(frozen=True)
class Queue:
    name: str
    workers: int
    due: Count  # wakeups that wait for one
    lag: timedelta  # how long the oldest of them has

    @property
    def lag_seconds(self) -> float:
        return self.lag.total_seconds()


def attention(tenant: str) -> list[Figure]:
    incidents = Count.of(Incident.objects.of(tenant).filter(status="open"))
    letters = Count.of(DeadLetter.objects.of(tenant))
    skipped = Count.of(Firing.objects.of(tenant).filter(Firing.unresolved()))
    expired = Count.of(Signal.objects.of(tenant).filter(Signal.unresolved()))
    return [
        Figure("Open incidents", incidents, reverse("admin:workflows_incident_changelist") + "?status=open"),
        Figure("Dead letters", letters, reverse("admin:workflows_deadletter_changelist")),
        Figure("Skipped instants", skipped, reverse("admin:workflows_firing_changelist") + "?unresolved=true"),
        Figure("Expired signals", expired, reverse("admin:workflows_signal_changelist") + "?unresolved=true"),
        *(figure for more in figures for figure in more(tenant)),
    ]


def queues(tenant: str, now: datetime) -> list[Queue]:
    """The state of each queue: the workers of all tenants, and the wakeups of this one."""
    workers = Counter(process.queue for process in presence.workers())
    due = {queue: _due(tenant, queue, now) for queue in QUEUES}
    return [Queue(queue, workers[queue], Count.of(rows), _lag(rows, now)) for queue, rows in due.items()]


def timer_lag(tenant: str, now: datetime) -> timedelta:
    """How overdue the oldest timer is that no worker has taken yet."""
    return _lag(_due(tenant, bus.ENGINE, now).filter(kind="timer"), now)


def _due(tenant: str, queue: str, now: datetime) -> QuerySet[Wakeup]:
    return Wakeup.objects.of(tenant).filter(queue=queue, due_at__lte=now)


def _lag(due: QuerySet[Wakeup], now: datetime) -> timedelta:
    oldest: datetime = due.aggregate(oldest=Min("due_at"))["oldest"] or now
    return now - oldest
