"""The filters of step runs, timers and compensation entries."""

from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters

from workflows.models import Run
from workflows.models.runs import OPEN
from workflows.models.steps import ENTRY_STATUSES, STEP_STATUSES, TIMER_STATUSES
from workflows.queries import paging
from workflows.queries.filters import SLACK, TimeFilter, any_of, first_id
from workflows.queries.runs import LIVE


def _left_to_the_walk(rows: QuerySet[Any], name: str, value: Any) -> QuerySet[Any]:
    return rows


class RunPartFilter(filters.FilterSet):  # type: ignore[misc]
    """The base filter of tables that are indexed by run alone, so that a page must scan runs."""

    workflow = filters.CharFilter(method=_left_to_the_walk)
    run = filters.UUIDFilter("run_id")

    def walk(self, tenant: str) -> paging.Walk | None:
        return paging.Walk(self._runs(tenant), paging.RUNS_JOINED)

    def _runs(self, tenant: str) -> QuerySet[Run]:
        asked = self.form.cleaned_data
        wanted = {"workflow": asked["workflow"], "id": asked["run"]}
        return Run.objects.of(tenant).filter(**{name: value for name, value in wanted.items() if value})


class StepRunFilter(RunPartFilter):
    status = any_of(STEP_STATUSES)
    step = filters.CharFilter()
    kind = filters.CharFilter()
    started_after = TimeFilter("started_at", "gte", label="Started")
    started_before = TimeFilter("started_at", "lt")

    def _runs(self, tenant: str) -> QuerySet[Run]:
        runs, asked = super()._runs(tenant), self.form.cleaned_data
        if asked["started_before"]:
            runs = runs.filter(id__lt=first_id(asked["started_before"], SLACK))
        return runs.filter(status__in=OPEN) if asked["status"] and set(asked["status"]) <= set(LIVE) else runs


class TimerFilter(RunPartFilter):
    """The filters of timers. Pending ones have an index of their own, so they come soonest first."""

    workflow = filters.CharFilter(method="_of_workflow")
    status = any_of(TIMER_STATUSES)
    purpose = filters.CharFilter()
    due_after = TimeFilter("due_at", "gte", label="Due")
    due_before = TimeFilter("due_at", "lt")

    def walk(self, tenant: str) -> paging.Walk | None:
        return None if self._pending() else super().walk(tenant)

    def filter_queryset(self, queryset: QuerySet[Any]) -> Any:
        return super().filter_queryset(queryset.order_by("due_at") if self._pending() else queryset)

    def _of_workflow(self, timers: QuerySet[Any], name: str, workflow: str) -> QuerySet[Any]:
        return timers.filter(run__workflow=workflow, run__status__in=OPEN) if self._pending() else timers

    def _pending(self) -> bool:
        return bool(self.form.cleaned_data.get("status") == ["pending"])


class CompensationFilter(RunPartFilter):
    status = any_of(ENTRY_STATUSES)
    step = filters.CharFilter()
    compensation_step = filters.CharFilter()
