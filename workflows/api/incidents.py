"""Incidents and dead letters: what waits for an operator."""

from typing import Any

from django.db import transaction
from django.db.models import F
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.api.parsing import Reason
from workflows.engine import events
from workflows.models import Access, DeadLetter, Incident
from workflows.models.steps import INCIDENT_STATUSES
from workflows.runtime import orders


class IncidentSerializer(serializers.ModelSerializer[Incident]):
    run = serializers.UUIDField(source="run_id")
    step_run = serializers.UUIDField(source="step_run_id", allow_null=True)
    workflow = serializers.CharField()

    class Meta:
        model = Incident
        fields = ["id", "run", "workflow", "step", "step_run", "status", "error", "opened_at", "resolved_at"]


class IncidentFilter(filters.FilterSet):  # type: ignore[misc]
    run = filters.UUIDFilter()
    status = filters.MultipleChoiceFilter(choices=[(status, status) for status in INCIDENT_STATUSES], distinct=False)
    workflow = filters.CharFilter("run__workflow")
    step = filters.CharFilter()
    code = filters.CharFilter()


class Retry(Reason):
    state = serializers.DictField(required=False, help_text="State keys to set before the retry.")


class Skip(Reason):
    result = serializers.JSONField(
        required=False, allow_null=True, help_text="Without it, the step's `set` is left out."
    )


class Incidents(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Incident]):
    queryset = Incident.objects.annotate(workflow=F("run__workflow")).order_by("-id")
    serializer_class = IncidentSerializer
    filterset_class = IncidentFilter
    write_access = Access.OPERATOR

    @extend_schema(request=Retry)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **_: Any) -> Response:
        """Resumes at the point that failed. A call's input is evaluated again, and it gets a fresh set of attempts."""
        return self._repair(events.Retry, Retry)

    @extend_schema(request=Skip)
    @action(detail=True, methods=["post"])
    def skip(self, request: Request, **_: Any) -> Response:
        """Goes on with `result`, without doing the step's work."""
        return self._repair(events.Skip, Skip)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def fail(self, request: Request, **_: Any) -> Response:
        """Fails the run. On a compensation, it leaves that entry failed and goes on with the next."""
        return self._repair(events.GiveUp, Reason)

    def _repair(self, order: type[events.Repair], shape: type[Reason]) -> Response:
        given = order(self.get_object().id, **self.body(shape))
        with transaction.atomic():
            orders.repair(self.tenant, given, self.actor)
            return self.show()


class DeadLetterSerializer(serializers.ModelSerializer[DeadLetter]):
    run = serializers.UUIDField(source="run_id", allow_null=True)

    class Meta:
        model = DeadLetter
        fields = ["id", "kind", "queue", "run", "deliveries", "error", "created_at"]


class DeadLetters(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[DeadLetter]):
    queryset = DeadLetter.objects.order_by("-created_at")
    serializer_class = DeadLetterSerializer
    write_access = Access.OPERATOR

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def replay(self, request: Request, **_: Any) -> Response:
        """Puts the wakeup back on the bus."""
        return self.show(orders.replay(self.tenant, self.get_object().id, self.actor, self.body(Reason).get("reason")))
