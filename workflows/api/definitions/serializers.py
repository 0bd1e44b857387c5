"""How workflows, versions and their differences appear in the API."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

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
    class Meta(WorkflowSerializer.Meta):
        fields = [*WorkflowSerializer.Meta.fields, "definition"]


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
