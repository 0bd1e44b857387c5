"""Finding incidents and dead letters, and incidents that share a cause."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Case, Count, F, Func, Max, Min, Q, QuerySet, TextField, UUIDField, Value, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, Collate, Concat, Trim
from django_filters import rest_framework as filters

from workflows.models import Incident
from workflows.models.steps import INCIDENT_STATUSES
from workflows.queries.filters import TimeFilter, any_of

MOST_GROUPS = 100

# A code alone would put a 503 with a 404, and a message would give each order number a group of its own.
_EXCEPTION = Func(KT("error__message"), Value(r"^(\w{1,64}):"), function="substring", output_field=TextField())
_HTTP_STATUS = Func(KT("error__details__status"), Value(r"^\d{3}$"), function="substring", output_field=TextField())
_VARIANT = Case(When(code="tool_error", then=_EXCEPTION), When(code="http_error", then=_HTTP_STATUS))
_ID = Collate(Cast("id", TextField()), "C")  # PostgreSQL 15 has no `max` of UUIDs
CAUSE = Trim(Concat("code", Value(" "), _VARIANT, output_field=TextField()))


class IncidentFilter(filters.FilterSet):  # type: ignore[misc]
    status = any_of(INCIDENT_STATUSES)
    workflow = filters.CharFilter("run__workflow")
    step = filters.CharFilter()
    code = filters.CharFilter()
    cause = filters.CharFilter(method="_by_cause", help_text="As in a group, like `http_error 503`.")
    run = filters.UUIDFilter()
    idempotency_key = filters.UUIDFilter()
    opened_after = TimeFilter("opened_at", "gte", label="Opened")
    opened_before = TimeFilter("opened_at", "lt")

    def _by_cause(self, incidents: QuerySet[Incident], name: str, cause: str) -> QuerySet[Incident]:
        return incidents.alias(its_cause=CAUSE).filter(its_cause=cause)


class DeadLetterFilter(filters.FilterSet):  # type: ignore[misc]
    kind = filters.CharFilter()
    queue = filters.CharFilter()
    run = filters.UUIDFilter("run_id")
    error = filters.CharFilter(lookup_expr="icontains", help_text="A part of the error's text.")
    created_after = TimeFilter("created_at", "gte", label="Set aside")
    created_before = TimeFilter("created_at", "lt")


@dataclass(frozen=True)
class Group:
    workflow: str
    step: str
    cause: str
    open: int
    retrying: int
    halting: int  # of the open ones. The others' steps are over.
    first_opened_at: datetime
    last_opened_at: datetime
    example: UUID  # the latest incident that is open, or else the latest
    message: str  # that one's

    @property
    def filter(self) -> dict[str, str]:
        """The filter that selects this group, in the list of incidents or in a bulk action."""
        return {"workflow": self.workflow, "step": self.step, "cause": self.cause}


def groups(incidents: QuerySet[Incident], limit: int = MOST_GROUPS) -> list[Group]:
    """The unresolved ones by workflow, step and cause, the largest group first."""
    unresolved = incidents.filter(status__in=("open", "retrying")).order_by()
    counted: Any = unresolved.values("step", of=F("run__workflow"), why=CAUSE).annotate(
        open=Count("id", filter=Q(status="open")),
        retrying=Count("id", filter=Q(status="retrying")),
        halting=Count("id", filter=Q(status="open", halts=True)),
        first_opened_at=Min("opened_at"),
        last_opened_at=Max("opened_at"),
        example=Cast(Coalesce(Max(_ID, filter=Q(status="open")), Max(_ID)), UUIDField()),
    )
    rows = list(counted.order_by("-open", "-retrying", "-last_opened_at")[:limit])
    latest = Incident.objects.filter(id__in=[row["example"] for row in rows])
    messages = dict(latest.values_list("id", KT("error__message")))
    return [
        Group(workflow=row.pop("of"), cause=row.pop("why"), message=messages.get(row["example"], ""), **row)
        for row in rows
    ]
