"""What the portal shows of a run's wakeups and of a workflow's runs as a whole."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.models import Mishap, Run, Workflow
from workflows.publishing import versions
from workflows.queries import heatmap
from workflows.steps import parser


class MishapSerializer(serializers.ModelSerializer[Mishap]):
    class Meta:
        model = Mishap
        fields = ["wakeup", "kind", "step", "fate", "delivery", "error", "after_sequence", "node", "at"]


class RunMishaps(Resource[Run]):
    queryset = Run.objects.all()

    @extend_schema(operation_id="runs_mishaps_list", responses=MishapSerializer(many=True), filters=False)
    def mishaps(self, request: Request, id: str) -> Response:
        """The run's wakeups that were stale, retried, dead-lettered or replayed, oldest first."""
        return self.page(self.get_object().mishaps.order_by("id"), MishapSerializer)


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


class WorkflowHeatmap(Resource[Workflow]):
    queryset = Workflow.objects.filter(deleted_at=None).select_related("published").defer("definition")
    lookup_field = "slug"

    @extend_schema(
        parameters=[OpenApiParameter("version", int, description="Default: the published one, or else the latest.")],
        responses=HeatmapSerializer,
    )
    def heatmap(self, request: Request, id: str) -> Response:
        """How many runs wait at each step, how often each edge is taken, and how long each step takes."""
        workflow = self.get_object()
        number = versions.parse_number("version", request.query_params.get("version"))
        published = workflow.published.number if workflow.published else None
        version = versions.find(workflow, published if number is None else number)
        return Response(HeatmapSerializer(heatmap.of(version, parser.graph(version.definition))).data)
