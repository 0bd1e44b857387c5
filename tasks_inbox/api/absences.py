"""Absences."""

from datetime import date, timedelta
from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from tasks_inbox.models import Absence
from tasks_inbox.staffing import absences
from workflows.api.base import Resource
from workflows.api.parsing import Body, Timestamp, name_field
from workflows.models import Access
from workflows.queries.filters import UsernameFilter


class _Edge(Timestamp):
    """The start or end of an absence. A date stands for that whole day in UTC."""

    def to_internal_value(self, value: Any) -> Any:
        if not isinstance(value, str) or len(value) != len("2030-01-31"):
            return super().to_internal_value(value)
        midnight = super().to_internal_value(f"{value}T00:00:00Z")
        is_last_day = self.field_name == "end" and midnight.date() < date.max
        return midnight + timedelta(days=1) if is_last_day else midnight


class AbsenceSerializer(Body):
    id = serializers.IntegerField(read_only=True)
    username = name_field(source="member", required=False, help_text="Who is away. Default: the caller.")
    substitute = name_field()
    start = _Edge(help_text="A timestamp, or the first day.")
    end = _Edge(help_text="A timestamp, or the last day.")
    recorded_by = serializers.CharField(read_only=True)
    by_operator = serializers.BooleanField(
        read_only=True, help_text="Then the substitute needs none of a task's roles."
    )


class AbsenceFilter(filters.FilterSet):  # type: ignore[misc]
    username = UsernameFilter("member__user__username")
    substitute = UsernameFilter("substitute__user__username")


class Absences(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Absence]):
    """A `member` sees their own absences, and those that they cover. A `viewer` sees all."""

    queryset = Absence.objects.select_related("member__user", "substitute__user").order_by("-id")
    serializer_class = AbsenceSerializer
    filterset_class = AbsenceFilter
    read_access = write_access = Access.MEMBER

    def get_queryset(self) -> QuerySet[Absence]:
        rows = super().get_queryset()
        sees_all = getattr(self, "swagger_fake_view", False) or self.member.may(Access.VIEWER)
        return rows if sees_all else rows & absences.involving(self.member)

    def create(self, request: Request) -> Response:
        """Records an absence, by that member or an operator. During it, the substitute may work their tasks."""
        body = self.body(AbsenceSerializer)
        return self.show(absences.record(self.member, body.pop("member", self.actor), **body), 201)

    def destroy(self, request: Request, **_: Any) -> Response:
        """Ends the cover at once."""
        absences.cancel(self.member, self.get_object())
        return Response(status=204)
