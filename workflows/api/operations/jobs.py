"""The hosted jobs, and their runs."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.api.parsing import Body
from workflows.errors import Forbidden
from workflows.jobs import catalog, runs, timetable
from workflows.models import JobRun

_ID = OpenApiParameter("id", str, "path", enum=list(catalog.JOBS))


class JobSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField()
    has_dry_run = serializers.BooleanField()
    enabled = serializers.BooleanField()
    schedule = serializers.CharField()


class JobChange(Body):
    enabled = serializers.BooleanField(required=False)
    minutes = serializers.IntegerField(required=False, min_value=1, max_value=timetable.MOST_MINUTES)
    cron = serializers.CharField(required=False, max_length=64, help_text="Five fields, in UTC.")


class RunNow(Body):
    dry_run = serializers.BooleanField(default=False, help_text="Count what would be deleted, and delete nothing.")


class JobRunSerializer(serializers.ModelSerializer[JobRun]):
    status = serializers.ChoiceField(["running", "completed", "failed"])

    class Meta:
        model = JobRun
        fields = ["id", "job", "dry_run", "status", "counts", "error", "created_by", "created_at", "ended_at"]


def _described(job: catalog.Job) -> dict[str, Any]:
    entry = timetable.entry(job)
    return vars(job) | {"enabled": entry.enabled, "schedule": timetable.describe(entry)}


class Jobs(Resource[JobRun]):
    """The hosted jobs, with their schedules."""

    serializer_class = JobSerializer
    filter_backends = ()

    @extend_schema(responses=JobSerializer(many=True))
    def list(self, request: Request) -> Response:
        return self.one_page([_described(job) for job in catalog.JOBS.values()], JobSerializer)

    @extend_schema(parameters=[_ID])
    def retrieve(self, request: Request, id: str) -> Response:
        return Response(JobSerializer(_described(catalog.find(id))).data)

    @extend_schema(parameters=[_ID], request=JobChange)
    def partial_update(self, request: Request, id: str) -> Response:
        """Changes when the job runs. Superuser only, since it holds for all tenants."""
        if not self.member.user.is_superuser:
            raise Forbidden("Only a superuser changes a job's schedule, since it holds for all tenants.")
        timetable.change(catalog.find(id), self.tenant, self.actor, **self.body(JobChange))
        return Response(JobSerializer(_described(catalog.find(id))).data)

    @extend_schema(parameters=[_ID], request=RunNow, responses={200: JobRunSerializer, 201: JobRunSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, id: str) -> Response:
        """Runs the job now, for this tenant. 200 with the run that is already under way, if there is one."""
        run, created = runs.start(self.tenant, catalog.find(id), self.actor, **self.body(RunNow))
        return Response(JobRunSerializer(run).data, 201 if created else 200)


class JobRunFilter(filters.FilterSet):  # type: ignore[misc]
    job = filters.CharFilter()


class JobRuns(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[JobRun]):
    queryset = JobRun.objects.order_by("-created_at")
    serializer_class = JobRunSerializer
    filterset_class = JobRunFilter
