"""How workflows, versions and their differences appear in the API."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from workflows.access import starting
from workflows.api.definitions.triggers import PublicationSerializer
from workflows.api.openapi import ProblemItem
from workflows.models import Workflow, WorkflowVersion
from workflows.publishing import outbox


class WorkflowSerializer(serializers.ModelSerializer[Workflow]):
    id = serializers.CharField(source="slug")
    published_version = serializers.IntegerField(source="published.number", allow_null=True)
    publication = serializers.SerializerMethodField()

    class Meta:
        model = Workflow
        fields = ["id", "name", "description", "project", "status", "version", "published_version", "publication"]
        fields += ["graph_hash", "references", "created_by", "created_at", "updated_by", "updated_at", "deleted_at"]

    @extend_schema_field(PublicationSerializer(allow_null=True))
    def get_publication(self, workflow: Workflow) -> dict[str, Any] | None:
        publication = outbox.latest(workflow)
        return PublicationSerializer(publication).data if publication else None


class WorkflowDetail(WorkflowSerializer):
    public_url = serializers.SerializerMethodField(help_text="Its start form, if the published version is `public`.")

    class Meta(WorkflowSerializer.Meta):
        fields = [*WorkflowSerializer.Meta.fields, "public_url", "definition"]

    def get_public_url(self, workflow: Workflow) -> str | None:
        return starting.public_url(workflow)


class SavedWorkflow(WorkflowSerializer):
    warnings = ProblemItem(many=True)

    class Meta(WorkflowSerializer.Meta):
        fields = [*WorkflowSerializer.Meta.fields, "warnings"]


class VersionSerializer(serializers.ModelSerializer[WorkflowVersion]):
    version = serializers.IntegerField(source="number")

    class Meta:
        model = WorkflowVersion
        fields = ["version", "event", "graph_hash", "definition", "source", "from_class", "created_by", "created_at"]
        extra_kwargs = {"from_class": {"help_text": "Whether the source is a Python class."}}


class ChangesSerializer(serializers.Serializer[Any]):
    added = serializers.ListField(child=serializers.CharField())
    removed = serializers.ListField(child=serializers.CharField())
    changed = serializers.ListField(child=serializers.CharField())


class DiffSerializer(serializers.Serializer[Any]):
    old = serializers.IntegerField()
    new = serializers.IntegerField()
    text = serializers.CharField(help_text="A unified diff of the two sources.")
    header = ChangesSerializer(help_text="The top-level fields, by name.")
    triggers = ChangesSerializer()
    steps = ChangesSerializer()


class StepHeatSerializer(serializers.Serializer[Any]):
    step = serializers.CharField()
    name = serializers.CharField()
    waiting = serializers.IntegerField(help_text="Open runs that are at this step now.")
    incidents = serializers.IntegerField(help_text="Those of them that an incident stops here.")
    waiting_since = serializers.DateTimeField(allow_null=True, help_text="When the longest of those waits began.")
    entered = serializers.IntegerField(help_text="How often the sampled runs entered it.")
    failed = serializers.IntegerField()
    median_seconds = serializers.FloatField(allow_null=True, help_text="Of the entries that completed.")
    p95_seconds = serializers.FloatField(allow_null=True)


class EdgeHeatSerializer(serializers.Serializer[Any]):
    step = serializers.CharField()
    edge = serializers.CharField(help_text="Its field and place, like `next.0`.")
    to = serializers.CharField()
    taken = serializers.IntegerField()


class HeatmapSerializer(serializers.Serializer[Any]):
    workflow = serializers.CharField()
    version = serializers.IntegerField()
    sampled_runs = serializers.IntegerField(help_text="The latest runs, which the counts and times come from.")
    sampled_since = serializers.DateTimeField(allow_null=True)
    sampled_all = serializers.BooleanField(help_text="Whether those are all the version's runs.")
    open_runs = serializers.IntegerField(help_text="The open runs that `waiting` comes from.")
    open_all = serializers.BooleanField(help_text="Whether those are all the version's open runs.")
    steps = StepHeatSerializer(many=True)
    edges = EdgeHeatSerializer(many=True)
