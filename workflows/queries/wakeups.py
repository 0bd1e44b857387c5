"""Lists the queued wakeups for operators."""

from datetime import UTC, datetime

from django.db.models import Case, Q, QuerySet, Value, When
from django_filters import rest_framework as filters

from workflows import bus
from workflows.db import database
from workflows.models import Wakeup
from workflows.queries.filters import any_of

QUEUES = (bus.ENGINE, bus.CALLS)
STATES = ("due", "claimed", "scheduled", "parked")
_PARKED = datetime(9000, 1, 1, tzinfo=UTC)  # where the bus puts a call that waits for its connection


def _conditions(now: datetime) -> dict[str, Q]:
    later = Q(due_at__gt=now, due_at__lt=_PARKED)
    states = (Q(due_at__lte=now), later & Q(token__isnull=False), later & Q(token=None), Q(due_at__gte=_PARKED))
    return dict(zip(STATES, states, strict=True))


def with_state(wakeups: QuerySet[Wakeup]) -> QuerySet[Wakeup]:
    """The wakeups with their state, the next due first, and without their bodies."""
    state = Case(*(When(condition, Value(name)) for name, condition in _conditions(database.now()).items()))
    return wakeups.annotate(state=state).defer("body").order_by("due_at")


class WakeupFilter(filters.FilterSet):  # type: ignore[misc]
    state = filters.ChoiceFilter(
        choices=[(state, state) for state in STATES],
        method="_in_state",
        help_text="A `due` one waits for a worker, and a `parked` one for its connection.",
    )
    queue = any_of(QUEUES)
    kind = filters.CharFilter()
    run = filters.UUIDFilter("run_id")

    def _in_state(self, wakeups: QuerySet[Wakeup], name: str, state: str) -> QuerySet[Wakeup]:
        return wakeups.filter(_conditions(database.now())[state])
