"""Filters that several lists share."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field

from workflows.access import usernames
from workflows.language.durations import parse_timestamp

_PLUS = re.compile(r" ([0-9]{2}:[0-9]{2})$")  # in a query string, an offset's `+` arrives as a space
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
YES_OR_NO = [("true", "true"), ("false", "false")]
SLACK = timedelta(minutes=1)  # a child's id is made a little after the time of the transition that starts it


def first_id(moment: datetime, shift: timedelta = timedelta()) -> UUID:
    """A lower bound for the ids that were made at this moment or later."""
    return UUID(int=max(0, (moment - _EPOCH + shift) // _MILLISECOND) << 80)


def time_of(row_id: UUID) -> datetime:
    return _EPOCH + (row_id.int >> 80) * _MILLISECOND


def tenant_of(rows: QuerySet[Any]) -> str:
    """The tenant of the rows that a filter was given, which all belong to one."""
    return rows.order_by("-pk").values_list("tenant", flat=True).first() or ""


class _TimeField(forms.Field):
    """Refuses the offsets that Django's field accepts and PostgreSQL does not."""

    def to_python(self, value: Any) -> datetime | None:
        try:
            return parse_timestamp(_PLUS.sub(r"+\1", value)) if value else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class TimeFilter(filters.IsoDateTimeFilter):  # type: ignore[misc]
    field_class = _TimeField


class IdTimeFilter(TimeFilter):
    """Filters by a time no later than the row's id, so that the primary key's index finds the range."""

    def filter(self, qs: QuerySet[Any], value: datetime | None) -> Any:
        return super().filter(self.by_id(qs, value), value) if value else qs

    def by_id(self, rows: QuerySet[Any], value: datetime) -> QuerySet[Any]:
        return rows.filter((f"pk__{self.lookup_expr}", first_id(value, SLACK if self.lookup_expr == "lt" else -SLACK)))


@extend_schema_field(int)
class WholeFilter(filters.Filter):  # type: ignore[misc]
    field_class = forms.IntegerField


def version_filter(field: str) -> WholeFilter:
    return WholeFilter(field, min_value=1, max_value=2**31 - 1)


def any_of(values: Iterable[str], **options: Any) -> filters.MultipleChoiceFilter:
    return filters.MultipleChoiceFilter(choices=[(value, value) for value in values], distinct=False, **options)


class UsernameFilter(filters.CharFilter):  # type: ignore[misc]
    def filter(self, rows: Any, name: str) -> Any:
        return super().filter(rows, name and usernames.spelt(name))


@extend_schema_field(str)
class UnresolvedFilter(filters.TypedChoiceFilter):  # type: ignore[misc]
    """Selects the rows that stay on the overview until someone deals with them."""

    def __init__(self, **options: Any) -> None:
        super().__init__(choices=YES_OR_NO, **options)

    def filter(self, qs: QuerySet[Any], value: str) -> Any:
        return qs.filter(qs.model.unresolved() if value == "true" else ~qs.model.unresolved()) if value else qs
