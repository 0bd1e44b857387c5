"""Tasks."""

from contextlib import ExitStack
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tasks_inbox.api import serializers
from tasks_inbox.models import Task
from tasks_inbox.tasks import assignment, eligibility, notes
from tasks_inbox.tasks.complete import complete
from workflows.api.base import Resource, represent
from workflows.api.files import NAME, body_of
from workflows.api.parsing import Reason
from workflows.files import serving, uploads
from workflows.models import Access

_BYTES = "application/octet-stream"
_ATTACHMENT = OpenApiParameter("attachment", OpenApiTypes.UUID, "path")


class Tasks(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Task]):
    """A `member` sees the tasks that they are eligible for or have worked. A `viewer` sees all."""

    queryset = Task.objects.order_by("-id")
    serializer_class = serializers.TaskSerializer
    filterset_class = serializers.TaskFilter
    read_access = write_access = Access.MEMBER

    @cached_property
    def person(self) -> eligibility.Person:
        return eligibility.Person(self.member)

    @property
    def task_id(self) -> UUID:
        return _uuid(self.kwargs["id"])

    @cached_property
    def _file(self) -> uploads.Content:
        return self._closing.enter_context(body_of(self.request, notes.size_limit()))

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._closing:
            return super().dispatch(request, *args, **kwargs)

    def sent(self) -> Any:
        return self._file.sha256 if self.action == "attach" else super().sent()

    def run_of(self, shown: dict[str, Any]) -> object:
        return Task.objects.of(self.tenant).values_list("run", flat=True).get(id=self.task_id)

    def get_queryset(self) -> QuerySet[Task]:
        if getattr(self, "swagger_fake_view", False):
            return super().get_queryset()
        return self._whole(self.person.visible()).order_by("-id")

    @extend_schema(request=serializers.Assignment)
    @action(detail=True, methods=["post"])
    def assign(self, request: Request, id: str) -> Response:
        """Assigns it: to the caller; to a `user`, by the assignee or an operator; or to `roles`, by an operator."""
        body = self.body(serializers.Assignment)
        if "user" in body:
            assignment.to_user(self.member, self.task_id, body["user"], body.get("reason"))
        elif "roles" in body:
            assignment.to_roles(self.member, self.task_id, body["roles"], body.get("reason"))
        else:
            assignment.claim(self.member, self.task_id, body.get("reason"))
        return self.show(self._acted_on())

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def release(self, request: Request, id: str) -> Response:
        """Returns it to the pool. By the assignee or an operator."""
        assignment.release(self.member, self.task_id, self.body(Reason).get("reason"))
        return self.show(self._acted_on())

    @extend_schema(request=serializers.Completion, responses=serializers.CompletedTask)
    @action(detail=True, methods=["post"])
    def complete(self, request: Request, id: str) -> Response:
        """Completes the task, and advances its run in the same transaction. Repeating the request is harmless."""
        body = self.body(serializers.Completion)
        done = complete(self.member, self.task_id, body["outcome"], body["data"] or {})
        vars(done.task).update(overdue=False, unworkable=False)  # as of any closed task
        following = [
            represent(serializers.TaskSerializer if visible else serializers.TaskOutline, each)
            for each, visible in done.next_tasks()
        ]
        return Response(represent(serializers.TaskSerializer, done.task) | {"next_tasks": following})

    @extend_schema(responses=serializers.TaskEventSerializer(many=True), filters=False)
    @action(detail=True, url_path="events")
    def history(self, request: Request, id: str) -> Response:
        """The task's events, oldest first. Comments are those of type `commented`."""
        return self.page(self.person.find(self.task_id).events.order_by("id"), serializers.TaskEventSerializer)

    @extend_schema(request=serializers.Comment, responses={201: serializers.TaskEventSerializer})
    @action(detail=True, methods=["post"])
    def comments(self, request: Request, id: str) -> Response:
        event = notes.comment(self.member, self.task_id, self.body(serializers.Comment)["text"])
        return Response(serializers.TaskEventSerializer(event).data, 201)

    @extend_schema(responses=serializers.AttachmentSerializer(many=True), filters=False)
    @action(detail=True)
    def attachments(self, request: Request, id: str) -> Response:
        """The task's attachments, oldest first."""
        return self.page(notes.attachments(self.person.find(self.task_id)), serializers.AttachmentSerializer)

    @extend_schema(
        request={_BYTES: OpenApiTypes.BINARY},
        parameters=[NAME],
        responses={201: serializers.AttachmentSerializer},
    )
    @attachments.mapping.post
    def attach(self, request: Request, id: str) -> Response:
        """Attaches a file, which is the request's body. Everyone who works the case can read it."""
        attachment = notes.attach_received(self.member, self.task_id, request.query_params.get("name", ""), self._file)
        return Response(serializers.AttachmentSerializer(attachment).data, 201)

    @extend_schema(parameters=[_ATTACHMENT], responses={(200, _BYTES): OpenApiTypes.BINARY})
    @action(detail=True, url_path="attachments/(?P<attachment>[^/]+)")
    def download(self, request: Request, id: str, attachment: str) -> StreamingHttpResponse:
        return serving.as_bytes(notes.find(self.person.find(self.task_id), _uuid(attachment)))

    @extend_schema(parameters=[_ATTACHMENT])
    @download.mapping.delete
    def detach(self, request: Request, id: str, attachment: str) -> Response:
        """Removes an attachment from an active task. Allowed for the person who attached it, and for operators."""
        notes.detach(self.member, self.task_id, _uuid(attachment))
        return Response(status=204)

    def _acted_on(self) -> Task:
        """Loads the task for the response, even if the caller has just given it away and can no longer see it."""
        return self._whole(Task.objects.of(self.tenant)).get(id=self.task_id)

    def _whole(self, tasks: QuerySet[Task]) -> QuerySet[Task]:
        return eligibility.flagged(tasks.select_related("run"), self.tenant, self.person.now)


def _uuid(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise Http404 from None
