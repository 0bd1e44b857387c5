"""Comments and attachments. Those who have a part in an active task may add them, and so may operators."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from tasks_inbox.models import Task, TaskEvent
from tasks_inbox.tasks import comments, history
from tasks_inbox.tasks.eligibility import Person
from tasks_inbox.tasks.locking import active_task
from workflows.errors import Forbidden, NotFound, Refused
from workflows.files import links, uploads
from workflows.language.limits import Limit
from workflows.models import File, Member
from workflows.privacy import files as file_retention

MOST_ATTACHMENTS = 50
_FULL_FILES_AT_ONCE = 5


def size_limit() -> Limit:
    return Limit("STEPWELL_MAX_ATTACHMENT_BYTES", settings.STEPWELL_MAX_ATTACHMENT_BYTES, "bytes")


def page_limit() -> Limit:
    """For the files that one form brings together."""
    each = size_limit()
    return Limit(f"{_FULL_FILES_AT_ONCE} times {each.setting}", _FULL_FILES_AT_ONCE * each.value, each.unit)


def may_add(person: Person, task: Task) -> bool:
    return task.active and (person.is_operator or person.meets(person.involved, task))


def comment(member: Member, task_id: UUID, text: str, role: str | None = None) -> TaskEvent:
    with _adding(member, task_id) as (person, task):
        return comments.post(person, task, text, role)


def attach(member: Member, task_id: UUID, name: str, content: uploads.Content) -> File:
    """Adds a file to the task's case. It is stored before the task is locked, since that can take a while."""
    uploads.require_some(content)
    file = uploads.store(member.tenant_id, member.username, name, content, None)
    with _adding(member, task_id) as (person, task):
        if attachments(task).count() >= MOST_ATTACHMENTS:
            raise Refused(
                "too_many_attachments", _("A task holds at most %(most)s files.") % {"most": MOST_ATTACHMENTS}
            )
        links.add([file], person.name, run=task.run_id, task=task.id)
        history.record(task, "attached", person.name, person.now, attachment=str(file.id), name=file.name)
        return find(task, file.id)


def detach(member: Member, task_id: UUID, attachment_id: UUID) -> None:
    with _adding(member, task_id) as (person, task):
        file = find(task, attachment_id)
        if file.uploader != person.name and not person.is_operator:
            raise Forbidden(_("Only the person who attached a file, or an operator, can remove it."))
        history.record(task, "detached", person.name, person.now, attachment=str(file.id), name=file.name)
        links.live(task.tenant_id).filter(file=file, task=task.id).update(removed_at=person.now)
        file_retention.delete_removed(task.tenant_id, task.run_id)


def attachments(task: Task) -> QuerySet[File]:
    """The files that were attached to the task, each with `added_by` and `added_at`."""
    own = File.objects.of(task.tenant_id).filter(links__run=task.run_id, links__task=task.id, links__removed_at=None)
    return own.annotate(added_by=F("links__added_by"), added_at=F("links__added_at")).order_by("added_at")


def find(task: Task, attachment_id: UUID) -> File:
    if file := attachments(task).filter(id=attachment_id).first():
        return file
    raise NotFound(_("The task has no such attachment."))


@contextmanager
def _adding(member: Member, task_id: UUID) -> Iterator[tuple[Person, Task]]:
    with active_task(member, task_id) as (person, task):
        if not may_add(person, task):
            raise Forbidden(_("You can read this task, but not add to it."))
        yield person, task
