"""The filters of signals."""

from django_filters import rest_framework as filters

from workflows.queries.filters import TimeFilter, UnresolvedFilter


class SignalFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter()
    key = filters.CharFilter()
    run = filters.UUIDFilter()
    unresolved = UnresolvedFilter(help_text="Expired unused, and not dismissed.")
    expires_after = TimeFilter("expires_at", "gte", label="Expires")
    expires_before = TimeFilter("expires_at", "lt")
