"""Versions, releases, their steps and edges, publications and schedules, across workflows."""

from rest_framework import mixins, serializers

from workflows.api.base import Resource
from workflows.api.definitions.triggers import PublicationSerializer
from workflows.models import EdgeDefinition, Publication, Release, ScheduledAction, StepDefinition, WorkflowVersion
from workflows.queries import definitions


class VersionSummary(serializers.ModelSerializer[WorkflowVersion]):
    workflow = serializers.CharField(source="workflow.slug")
    version = serializers.IntegerField(source="number")

    class Meta:
        model = WorkflowVersion
        fields = ["id", "workflow", "version", "event", "graph_hash", "from_class", "created_by", "created_at"]


class Versions(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[WorkflowVersion]):
    """A version's text is at `/workflows/{id}/versions/{n}`."""

    queryset = (
        WorkflowVersion.objects.select_related("workflow")
        .defer("definition", "source", "workflow__definition")
        .order_by("-id")
    )
    serializer_class = VersionSummary
    filterset_class = definitions.VersionFilter


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    workflow = serializers.CharField(source="workflow.slug")
    version = serializers.IntegerField(source="number")

    class Meta:
        model = Release
        fields = ["id", "workflow", "version", "graph_hash", "step_count", "input_schema", "output_schema"]
        fields += ["loop_limit", "loaded_at"]


class Releases(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Release]):
    """The versions that were ever published."""

    queryset = Release.objects.select_related("workflow").defer("workflow__definition").order_by("-loaded_at")
    serializer_class = ReleaseSerializer
    filterset_class = definitions.ReleaseFilter


class StepDefinitionSerializer(serializers.ModelSerializer[StepDefinition]):
    workflow = serializers.CharField()
    version = serializers.IntegerField()

    class Meta:
        model = StepDefinition
        fields = ["id", "workflow", "version"]
        fields += [field.name for field in model._meta.fields if field.name not in ("id", "tenant")]


class StepDefinitions(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[StepDefinition]):
    """The steps of every release."""

    queryset = definitions.with_release(StepDefinition.objects.all())
    serializer_class = StepDefinitionSerializer
    filterset_class = definitions.StepDefinitionFilter


class EdgeDefinitionSerializer(serializers.ModelSerializer[EdgeDefinition]):
    workflow = serializers.CharField()
    version = serializers.IntegerField()

    class Meta:
        model = EdgeDefinition
        fields = ["id", "workflow", "version", "release", "source", "target", "field", "order", "outcome", "guard"]
        fields += ["loops_back"]


class EdgeDefinitions(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[EdgeDefinition]):
    """The edges of every release."""

    queryset = definitions.with_release(EdgeDefinition.objects.all())
    serializer_class = EdgeDefinitionSerializer
    filterset_class = definitions.EdgeDefinitionFilter


class WorkflowPublication(PublicationSerializer):
    workflow = serializers.CharField(source="workflow.slug")

    class Meta(PublicationSerializer.Meta):
        fields = [*PublicationSerializer.Meta.fields, "workflow"]


class Publications(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Publication]):
    queryset = Publication.objects.select_related("workflow", "release").defer("workflow__definition").order_by("-id")
    serializer_class = WorkflowPublication
    filterset_class = definitions.PublicationFilter


class ScheduledActionSerializer(serializers.ModelSerializer[ScheduledAction]):
    workflow = serializers.CharField(source="rule.workflow.slug")
    trigger = serializers.CharField(source="rule.slug")
    path = serializers.CharField(source="rule.path")

    class Meta:
        model = ScheduledAction
        fields = ["id", "workflow", "trigger", "path", "cron", "timezone", "next_at", "last_run"]


class ScheduledActions(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[ScheduledAction]):
    """The next due time of each active cron trigger."""

    queryset = (
        ScheduledAction.objects.select_related("rule__workflow").defer("rule__workflow__definition").order_by("-id")
    )
    serializer_class = ScheduledActionSerializer
    filterset_class = definitions.ScheduledActionFilter
