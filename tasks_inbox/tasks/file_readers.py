"""Whoever has a part in a task may read the files of its case."""

from django.db.models import Q, QuerySet

from tasks_inbox.tasks.eligibility import Person
from workflows.files import readers
from workflows.models import FileLink, Member


def through_a_task(member: Member, links: QuerySet[FileLink]) -> bool:
    attached_to = list(links.exclude(task=None).values_list("task", flat=True))
    tasks = Q(run__in=readers.case_runs(member.tenant_id, links)) | Q(id__in=attached_to)
    return Person(member).visible().filter(tasks).exists()
