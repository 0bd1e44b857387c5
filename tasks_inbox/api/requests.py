"""A member's own requests. `POST /runs` makes one."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tasks_inbox.api.cases import StageOutline
from tasks_inbox.cases import requests
from tasks_inbox.cases.progress import Progress
from workflows.api.base import Resource
from workflows.api.parsing import Reason
from workflows.models import Access, RunRequest
from workflows.runtime.ids import parse_run_id


class RequestSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="run.id", help_text="Of its first run.")
    workflow = serializers.CharField(source="run.workflow")
    name = serializers.CharField()
    reference = serializers.CharField()
    status = serializers.CharField(help_text="`open`, `withdrawing`, `withdrawn`, `finished`, `failed` or `stopped`.")
    ending = serializers.CharField(allow_null=True, help_text="The name of the step at which it ended.")
    stages = StageOutline(many=True)
    created_at = serializers.DateTimeField(source="run.created_at")
    ended_at = serializers.DateTimeField(source="latest.ended_at", allow_null=True)

    def to_representation(self, instance: RunRequest) -> dict[str, Any]:
        return super().to_representation(Progress(instance.run))


class StartableSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField(allow_null=True)
    description = serializers.CharField(allow_null=True)
    input_schema = serializers.JSONField(allow_null=True)


class Requests(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[RunRequest]):
    """The runs that were started by or for the caller, of workflows that have `startable_by`."""

    queryset = RunRequest.objects.none()
    serializer_class = RequestSerializer
    read_access = write_access = Access.MEMBER

    def get_queryset(self) -> QuerySet[RunRequest]:
        return super().get_queryset() if getattr(self, "swagger_fake_view", False) else requests.of(self.member)

    @extend_schema(responses=StartableSerializer(many=True))
    @action(detail=False)
    def workflows(self, request: Request) -> Response:
        """The workflows that the caller's roles let them start."""
        return self.one_page(requests.offered(self.member), StartableSerializer)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, id: str) -> Response:
        """Cancels its run, unless that has passed a `commit` or begun an irreversible call."""
        requests.withdraw(self.member, parse_run_id(id), self.body(Reason).get("reason"))
        return self.show()
