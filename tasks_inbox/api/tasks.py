"""Tasks."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tasks_inbox.complete import complete
from tasks_inbox.eligibility import eligible
from tasks_inbox.models import Task
from workflows.api.base import Resource
from workflows.api.parsing import Body
from workflows.models import Access


class TaskSerializer(serializers.ModelSerializer[Task]):
    class Meta:
        model = Task
        exclude = ["tenant"]


class Completion(Body):
    outcome = serializers.CharField(default=None, allow_null=True)
    data = serializers.DictField(default=dict)  # type: ignore[assignment]


class Tasks(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Task]):
    queryset = Task.objects.order_by("-id")
    serializer_class = TaskSerializer
    filterset_fields = ["run", "status"]
    read_access = write_access = Access.MEMBER

    def get_queryset(self) -> QuerySet[Task]:
        tasks = super().get_queryset()
        sees_all = getattr(self, "swagger_fake_view", False) or self.member.may(Access.VIEWER)
        return tasks if sees_all else tasks.filter(eligible(self.member))

    @extend_schema(request=Completion)
    @action(detail=True, methods=["post"])
    def complete(self, request: Request, **_: Any) -> Response:
        task = self.get_object()
        return self.show(complete(self.member, task.run_id, task.id, **self.body(Completion)))
