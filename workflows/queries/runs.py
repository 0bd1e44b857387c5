"""The filters of runs."""

import contextlib
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django_filters import rest_framework as filters

from workflows.models import Release, Run, StepRun
from workflows.models.runs import OPEN, RUN_STATUSES
from workflows.queries import paging
from workflows.queries.filters import IdTimeFilter, TimeFilter, any_of, tenant_of, version_filter

LIVE = ("running", "waiting", "incident")  # of a step run
PART = "part."
_UNINDEXED, _SELECTIVE = {"version", "project", "waiting_at", "ended_after"}, {"business_key", "parent", "q"}

_part_names: dict[UUID, set[str]] = {}  # by release, which never changes


def part_names(tenant: str) -> list[str]:
    """The names of the tenant's business key parts. The index finds a value only together with its name."""
    releases = Release.objects.of(tenant)
    ids = list(releases.values_list("id", flat=True))
    unread = releases.filter(id__in=[each for each in ids if each not in _part_names])
    for release, definition in unread.values_list("id", "version__definition"):
        references = (holder.get("business_reference") or {} for holder in (definition, *definition["steps"]))
        _part_names[release] = {name for reference in references for name in reference.get("parts") or ()}
    return sorted({name for each in ids for name in _part_names[each]})


def with_part(tenant: str, value: str) -> Q:
    """The runs that have this value as any part of their business reference."""
    return reduce(or_, (Q(business_parts__contains={name: value}) for name in part_names(tenant)), Q(pk__in=[]))


class RunFilter(filters.FilterSet):  # type: ignore[misc]
    status = any_of(RUN_STATUSES)
    workflow = filters.CharFilter()
    version = version_filter("version")
    project = filters.CharFilter()
    waiting_at = filters.CharFilter(method="_waiting_at", help_text="The id of a step that is live in the run.")
    business_key = filters.CharFilter(strip=False)
    parent = filters.UUIDFilter()
    created_after = IdTimeFilter("created_at", "gte", label="Started")
    created_before = IdTimeFilter("created_at", "lt")
    ended_after = TimeFilter("ended_at", "gte", label="Ended")
    ended_before = IdTimeFilter("ended_at", "lt")
    q = filters.CharFilter(method="_search", help_text="A whole id, business key or value of any part.")

    prefixes = (PART,)  # of parameters whose names the users choose

    def filter_queryset(self, queryset: QuerySet[Run]) -> Any:
        parts = self._parts()
        return super().filter_queryset(queryset.filter(business_parts__contains=parts) if parts else queryset)

    def walk(self, tenant: str) -> paging.Walk | None:
        asked = {name: value for name, value in self.form.cleaned_data.items() if value}
        if not asked.keys() & _UNINDEXED or asked.keys() & _SELECTIVE or self._parts():
            return None
        runs = Run.objects.of(tenant)
        for name in asked.keys() & {"status", "workflow"}:
            runs = self.filters[name].filter(runs, asked[name])
        for name in asked.keys() & {"created_after", "created_before", "ended_before"}:
            runs = self.filters[name].by_id(runs, asked[name])
        if "waiting_at" in asked:
            return paging.Walk(runs.filter(status__in=OPEN), paging.RUNS_JOINED)
        return paging.Walk(runs, paging.RUNS_READ)

    def _parts(self) -> dict[str, str]:
        return {name.removeprefix(PART): value for name, value in self.data.items() if name.startswith(PART)}

    def _waiting_at(self, runs: QuerySet[Run], name: str, step: str) -> QuerySet[Run]:
        live = StepRun.objects.filter(run=OuterRef("id"), step=step, status__in=LIVE)
        return runs.filter(Exists(live), status__in=OPEN)

    def _search(self, runs: QuerySet[Run], name: str, term: str) -> QuerySet[Run]:
        found = Q(business_key=term) | with_part(tenant_of(self.queryset), term)
        with contextlib.suppress(ValueError):
            found |= Q(id=UUID(term))
        return runs.filter(found)
