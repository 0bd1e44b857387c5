"""Cases, and the comments that mention the caller."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tasks_inbox.api.serializers import Comment, TaskEventSerializer
from tasks_inbox.cases.case import Case
from tasks_inbox.models import Mention, TaskEvent
from tasks_inbox.tasks import comments
from tasks_inbox.tasks.eligibility import Person
from workflows.api.base import Resource
from workflows.api.parsing import Body
from workflows.db import database
from workflows.models import Access, FileLink, Run
from workflows.runtime.ids import parse_run_id


class StageOutline(serializers.Serializer[Any]):
    step = serializers.CharField()
    name = serializers.CharField()
    status = serializers.CharField(help_text="`current`, `done`, `withdrawn` or `failed`.")
    roles = serializers.ListField(source="task.effective_roles", child=serializers.CharField(), allow_null=True)
    assignee = serializers.CharField(source="task.assignee", allow_null=True)
    outcome = serializers.CharField(source="task.outcome", allow_null=True)
    started_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)


class StageSerializer(StageOutline):
    task = serializers.UUIDField(source="task.id", allow_null=True)
    title = serializers.CharField(source="task.title", allow_null=True)
    guest = serializers.CharField(source="task.guest", allow_null=True)
    completed_by = serializers.CharField(source="task.completed_by", allow_null=True)


class CaseSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="first_run.id", help_text="Of its first run.")
    workflow = serializers.CharField(source="first_run.workflow")
    business_reference = serializers.DictField(source="first_run.business_reference")
    runs = serializers.ListField(child=serializers.UUIDField())
    stages = StageSerializer(many=True, help_text="The latest 100 tasks, and the latest 100 other steps.")


class CaseCommentSerializer(TaskEventSerializer):
    task = serializers.UUIDField(source="task_id")

    class Meta:
        model = TaskEvent
        fields = ["task", *TaskEventSerializer.Meta.fields]


class CaseFileSerializer(serializers.ModelSerializer[FileLink]):
    file = serializers.UUIDField(source="file_id")
    name = serializers.CharField(source="file.name")
    size = serializers.IntegerField(source="file.size")
    content_type = serializers.CharField(source="file.content_type")
    sha256 = serializers.CharField(source="file.sha256")

    class Meta:
        model = FileLink
        fields = ["file", "name", "size", "content_type", "sha256", "task", "added_by", "added_at"]


class Cases(Resource[Run]):
    """A first run with its children, successors and restarts. The id of any of them names the case."""

    queryset = Run.objects.none()
    serializer_class = CaseSerializer
    read_access = write_access = Access.MEMBER

    @cached_property
    def case(self) -> Case:
        return Case.find(Person(self.member), parse_run_id(self.kwargs["id"]))

    def run_of(self, shown: dict[str, Any]) -> object:
        return self.kwargs["id"]

    def retrieve(self, request: Request, id: str) -> Response:
        """The case's stages. For whoever has a part in one of its tasks, and for a `viewer`."""
        return Response(CaseSerializer(self.case).data)

    @extend_schema(responses=CaseCommentSerializer(many=True))
    @action(detail=True)
    def comments(self, request: Request, id: str) -> Response:
        """Its comments, questions and answers, oldest first, without those kept to a role that the caller lacks."""
        return self.page(self.case.comments(), CaseCommentSerializer)

    @extend_schema(request=Comment, responses={201: CaseCommentSerializer})
    @comments.mapping.post
    def comment(self, request: Request, id: str) -> Response:
        """Adds a comment, on the latest task in which the caller has a part."""
        return Response(CaseCommentSerializer(self.case.comment(**self.body(Comment))).data, 201)

    @extend_schema(responses=CaseFileSerializer(many=True))
    @action(detail=True)
    def files(self, request: Request, id: str) -> Response:
        """Its attachments and the files in its data, oldest first."""
        return self.page(self.case.files(), CaseFileSerializer)


class MentionSerializer(serializers.ModelSerializer[Mention]):
    run = serializers.UUIDField(source="event.task.run_id")
    comment = CaseCommentSerializer(source="event")

    class Meta:
        model = Mention
        fields = ["id", "run", "comment", "read_at"]


class Mentions(mixins.ListModelMixin, Resource[Mention]):
    """The comments that mention the caller, and the answers to their questions."""

    queryset = Mention.objects.none()
    serializer_class = MentionSerializer
    read_access = write_access = Access.MEMBER

    def get_queryset(self) -> QuerySet[Mention]:
        if getattr(self, "swagger_fake_view", False):
            return super().get_queryset()
        return comments.mentions(self.member).select_related("event__task")

    @extend_schema(request=Body)
    @action(detail=True, methods=["post"])
    def read(self, request: Request, id: str) -> Response:
        """Marks it as read."""
        self.body(Body)
        self.get_queryset().filter(id=self.get_object().id, read_at=None).update(read_at=database.now())
        return self.show()
