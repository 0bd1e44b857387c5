"""Workflows, their versions, and the format itself."""

from typing import Any

from django.http import HttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows import diagrams
from workflows.api import parsing
from workflows.api.base import Resource
from workflows.api.openapi import ProblemItem
from workflows.errors import invalid
from workflows.language import diagram, limits, model
from workflows.language.release import Graph
from workflows.language.validation import validate
from workflows.models import Access, Workflow, WorkflowVersion
from workflows.models.definitions import WorkflowStatus
from workflows.publishing import catalog, releases, versions

SVG = {(200, "image/svg+xml"): OpenApiTypes.STR}
_DEFINITION = {"application/yaml": OpenApiTypes.STR, "application/json": OpenApiTypes.OBJECT}
_VERSION = OpenApiParameter("version", int, description="Default: the latest.")


def svg_response(picture: str) -> HttpResponse:
    headers = {"Content-Security-Policy": "default-src 'none'"}
    return HttpResponse(picture, content_type="image/svg+xml; charset=utf-8", headers=headers)


def _definition_text(request: Request) -> bytes:
    return parsing.read(request.stream, "The definition", limits.DEFINITION_BYTES)


class WorkflowSerializer(serializers.ModelSerializer[Workflow]):
    id = serializers.CharField(source="slug")
    published_version = serializers.IntegerField(source="published.number", allow_null=True)

    class Meta:
        model = Workflow
        fields = ["id", "name", "description", "project", "status", "version", "published_version", "graph_hash"]
        fields += ["references", "created_by", "created_at", "updated_by", "updated_at"]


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
        fields = ["version", "event", "graph_hash", "definition", "source", "created_by", "created_at"]


class Publish(parsing.Reason):
    version = serializers.IntegerField(default=None, allow_null=True, min_value=1, max_value=2**31 - 1)


def _uses(what: str) -> Any:
    return filters.CharFilter(method=lambda rows, _, name: rows.filter(references__contains={what: [name]}))


class WorkflowFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter()
    status = filters.ChoiceFilter(choices=WorkflowStatus.choices)
    tool, connection, role, child = _uses("tools"), _uses("connections"), _uses("roles"), _uses("workflows")


class Workflows(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Workflow]):
    queryset = Workflow.objects.filter(deleted_at=None).select_related("published").defer("definition").order_by("-id")
    filterset_class = WorkflowFilter
    lookup_field = "slug"
    write_access = Access.AUTHOR

    def get_serializer_class(self) -> type[WorkflowSerializer]:
        return WorkflowDetail if self.action == "retrieve" else WorkflowSerializer

    @extend_schema(
        request=_DEFINITION,
        parameters=[OpenApiParameter("project", str)],
        responses={200: SavedWorkflow, 201: SavedWorkflow},
    )
    def create(self, request: Request) -> Response:
        """Saves a definition as the workflow's next version. 200 if it equals the latest."""
        saved = versions.save(self.tenant, _definition_text(request), self.actor, request.query_params.get("project"))
        warnings = [warning.as_json() for warning in saved.warnings]
        return Response(
            {**WorkflowSerializer(saved.workflow).data, "warnings": warnings}, 201 if saved.created else 200
        )

    @extend_schema(request=Publish)
    @action(detail=True, methods=["post"])
    def publish(self, request: Request, id: str) -> Response:
        """New runs follow this version from now on. Open runs stay on theirs."""
        return self.show(releases.publish(self.tenant, id, self.body(Publish)["version"], self.actor))

    @extend_schema(request=Publish)
    @action(detail=True, methods=["post"])
    def unpublish(self, request: Request, id: str) -> Response:
        """No version starts any more. Open runs go on."""
        self.body(Publish)
        return self.show(releases.unpublish(self.tenant, id, self.actor))

    @extend_schema(responses=VersionSerializer(many=True), filters=False)
    @action(detail=True, url_path="versions")
    def list_versions(self, request: Request, id: str) -> Response:
        return self.page(self.get_object().versions.order_by("-number"), VersionSerializer)

    @extend_schema(responses=VersionSerializer)
    @action(detail=True, url_path=r"versions/(?P<number>[0-9]{1,9})")
    def version(self, request: Request, id: str, number: str) -> Response:
        return Response(VersionSerializer(versions.find(self.get_object(), int(number))).data)

    @extend_schema(parameters=[_VERSION], responses=SVG)
    @action(detail=True, url_path=r"diagram\.svg")
    def diagram_svg(self, request: Request, id: str) -> HttpResponse:
        return svg_response(diagrams.of_version(self._asked_version()))

    @extend_schema(parameters=[_VERSION], responses={(200, "text/vnd.graphviz"): OpenApiTypes.STR})
    @action(detail=True, url_path=r"diagram\.dot")
    def diagram_dot(self, request: Request, id: str) -> HttpResponse:
        return HttpResponse(
            diagram.dot(Graph(self._asked_version().definition)), content_type="text/vnd.graphviz; charset=utf-8"
        )

    def _asked_version(self) -> WorkflowVersion:
        text = self.request.query_params.get("version")
        if text and not (text.isdecimal() and len(text) < 10):
            raise invalid("version", "It must be a version's number.")
        return versions.find(self.get_object(), int(text) if text else None)


class Verdict(serializers.Serializer[Any]):
    valid = serializers.BooleanField()
    errors = ProblemItem(many=True)  # type: ignore[assignment]
    warnings = ProblemItem(many=True)


class Format(Resource[Workflow]):
    write_access = Access.VIEWER  # validating stores nothing

    @extend_schema(responses=OpenApiTypes.OBJECT, tags=["workflows"])
    def format_schema(self, request: Request) -> Response:
        """The JSON Schema of the definition format, for editors."""
        return Response(model.json_schema())

    @extend_schema(request=_DEFINITION, responses=Verdict, tags=["workflows"])
    def validate(self, request: Request) -> Response:
        """Reports every problem of a definition, and stores nothing."""
        report = validate(_definition_text(request), catalog.of(self.tenant))
        errors, warnings = ([problem.as_json() for problem in found] for found in (report.errors, report.warnings))
        return Response({"valid": not errors, "errors": errors, "warnings": warnings})
