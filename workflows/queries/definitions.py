"""The filters of versions, releases, their steps and edges, publications and triggers."""

from typing import Any

from django.db.models import F, QuerySet
from django_filters import rest_framework as filters

from workflows.models import Firing, Publication
from workflows.queries.filters import YES_OR_NO, TimeFilter, UnresolvedFilter, any_of, version_filter


def with_release(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Steps or edges, each with its `workflow` and `version`."""
    rows = rows.annotate(workflow=F("release__workflow__slug"), version=F("release__number"))
    return rows.order_by("-id")


class VersionFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("workflow__slug")
    event = filters.CharFilter()
    created_by = filters.CharFilter()
    created_after = TimeFilter("created_at", "gte", label="Saved")
    created_before = TimeFilter("created_at", "lt")


class ReleaseFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("workflow__slug")
    version = version_filter("number")
    graph_hash = filters.CharFilter()


class _ReleasePartFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("release__workflow__slug")
    version = version_filter("release__number")


class StepDefinitionFilter(_ReleasePartFilter):
    step = filters.CharFilter()
    kind = filters.CharFilter()
    agent = filters.CharFilter()
    tool = filters.CharFilter()
    action_class = filters.CharFilter()
    failure_policy = filters.CharFilter()


class EdgeDefinitionFilter(_ReleasePartFilter):
    source = filters.CharFilter()
    target = filters.CharFilter()
    field = any_of(("next", "on_timeout", "on_failure"))
    loops_back = filters.TypedChoiceFilter(choices=YES_OR_NO, coerce=lambda text: text == "true")


class PublicationFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("workflow__slug")
    status = any_of(Publication.Status.values)
    reason = any_of(Publication.Reason.values)
    created_after = TimeFilter("created_at", "gte", label="Created")
    created_before = TimeFilter("created_at", "lt")


class TriggerFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("workflow__slug")
    kind = filters.CharFilter()


class FiringFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("workflow__slug")
    trigger = filters.CharFilter()
    outcome = filters.ChoiceFilter(choices=Firing.Outcome.choices)
    unresolved = UnresolvedFilter(help_text="Skipped or refused, and neither run nor dismissed since.")
    created_after = TimeFilter("created_at", "gte", label="Recorded")
    created_before = TimeFilter("created_at", "lt")


class ScheduledActionFilter(filters.FilterSet):  # type: ignore[misc]
    workflow = filters.CharFilter("rule__workflow__slug")
    trigger = filters.CharFilter("rule__slug")
    next_after = TimeFilter("next_at", "gte", label="Next time")
    next_before = TimeFilter("next_at", "lt")
