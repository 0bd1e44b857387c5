"""Who reads a comment. The comment itself is an event in its task's history."""

import uuid

from django.db import models

from tasks_inbox.models.tasks import TaskEvent
from workflows.models import Member
from workflows.models.base import HotRow


class CaseComment(HotRow):
    """Shares a comment with its case. One from before cases had comments has no row, and stays with its task."""

    event = models.OneToOneField(TaskEvent, models.CASCADE, primary_key=True, related_name="shared")
    role = models.TextField(null=True)  # only its holders read the comment


class Mention(HotRow):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    event = models.ForeignKey(TaskEvent, models.CASCADE, related_name="+")
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    read_at = models.DateTimeField(null=True)
