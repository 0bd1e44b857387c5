"""The routes of publications, triggers and firings."""

from datetime import datetime
from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.api.dismissing import Dismissed, Dismissing
from workflows.api.parsing import Reason, id_field
from workflows.db import database
from workflows.models import Firing, Publication, TriggerRule
from workflows.publishing import schedules, skipped
from workflows.queries import definitions


class TriggerOutcome(serializers.Serializer[Any]):
    id = serializers.CharField()
    status = serializers.ChoiceField(["pending", "active", "failed"])
    error = serializers.CharField(allow_null=True)


class PublicationSerializer(serializers.ModelSerializer[Publication]):
    version = serializers.IntegerField(source="release.number", allow_null=True, help_text="Null for an unpublish.")
    status = serializers.ChoiceField(Publication.Status.values)
    reason = serializers.ChoiceField(Publication.Reason.values)
    triggers = TriggerOutcome(many=True)

    class Meta:
        model = Publication
        fields = ["id", "version", "status", "reason", "error", "triggers", "created_by", "created_at", "updated_at"]


class TriggerSerializer(serializers.ModelSerializer[TriggerRule]):
    id = serializers.CharField(source="slug")
    workflow = serializers.CharField(source="workflow.slug")
    status = serializers.ChoiceField(["active", "failed"])
    next_times = serializers.SerializerMethodField(help_text="The next five, for a live cron trigger.")

    class Meta:
        model = TriggerRule
        fields = ["id", "workflow", "kind", "path", "definition", "status", "error", "next_times", "created_at"]

    @cached_property
    def _now(self) -> datetime:
        return database.now()

    def get_next_times(self, rule: TriggerRule) -> list[datetime]:
        return schedules.upcoming(rule, self._now)


class Triggers(mixins.ListModelMixin, Resource[TriggerRule]):
    """The triggers that publications have applied."""

    queryset = TriggerRule.objects.select_related("workflow", "schedule").defer("workflow__definition").order_by("-id")
    serializer_class = TriggerSerializer
    filterset_class = definitions.TriggerFilter


class FiringSerializer(serializers.ModelSerializer[Firing]):
    workflow = serializers.CharField(source="workflow.slug")
    run = serializers.UUIDField(source="run_id", allow_null=True)

    class Meta:
        model = Firing
        fields = ["id", "workflow", "trigger", "scheduled_at", "through", "outcome", "reason", "detail", "run"]
        fields += ["created_at", "dismissed_at", "dismissed_by"]


class FiringChoice(Reason):
    workflow = id_field(required=False)
    trigger = id_field(required=False)


class Firings(mixins.ListModelMixin, mixins.RetrieveModelMixin, Dismissing[Firing]):
    """The outcome of each time that a cron trigger was due."""

    queryset = Firing.objects.select_related("workflow").defer("workflow__definition").order_by("-id")
    serializer_class = FiringSerializer
    filterset_class = definitions.FiringFilter

    @extend_schema(request=Reason)
    @action(["POST"], detail=True)
    def run(self, request: Request, **_: Any) -> Response:
        """Starts the run of a skipped or refused firing. The rest of a range becomes a firing of its own."""
        skipped.run(self.tenant, self.get_object().id, self.actor, **self.body(Reason))
        return self.show()

    @extend_schema(request=FiringChoice, responses=Dismissed, operation_id="firings_dismiss_all")
    @action(["POST"], detail=False, url_path="dismiss")
    def dismiss_all(self, request: Request) -> Response:
        """Dismisses all unresolved firings, or those of one workflow or trigger."""
        return self.dismiss_chosen(FiringChoice)
