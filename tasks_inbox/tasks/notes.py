"""Comments and attachments. Those who have a part in an active task may add them, and so may operators."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from tasks_inbox.models import Attachment, Task, TaskEvent
from tasks_inbox.tasks import history
from tasks_inbox.tasks.eligibility import Person
from tasks_inbox.tasks.locking import active_task
from workflows.errors import Forbidden, NotFound, Refused, invalid
from workflows.language import data
from workflows.language.limits import Limit
from workflows.models import Member

LONGEST_COMMENT = 10_000
MOST_ATTACHMENTS = 50
_LONGEST_FILE_NAME = 255
_FULL_FILES_AT_ONCE = 5


def size_limit() -> Limit:
    return Limit("STEPWELL_MAX_ATTACHMENT_BYTES", settings.STEPWELL_MAX_ATTACHMENT_BYTES, "bytes")


def page_limit() -> Limit:
    """For the files that one form brings together."""
    each = size_limit()
    return Limit(f"{_FULL_FILES_AT_ONCE} times {each.setting}", _FULL_FILES_AT_ONCE * each.value, each.unit)


def may_add(person: Person, task: Task) -> bool:
    return task.active and (person.is_operator or person.meets(person.involved, task))


def comment(member: Member, task_id: UUID, text: str) -> TaskEvent:
    text = text.replace("\r\n", "\n").strip()
    data.check(text, ("text",))
    if not 0 < len(text) <= LONGEST_COMMENT:
        raise invalid("text", _("A comment has 1 to %(most)s characters.") % {"most": LONGEST_COMMENT})
    with _adding(member, task_id) as (person, task):
        return history.record(task, "commented", person.name, person.now, text=text)


def attach(member: Member, task_id: UUID, name: str, content: bytes) -> Attachment:
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1])).strip()
    if not 0 < len(name) <= _LONGEST_FILE_NAME:
        raise invalid("name", _("A file's name has 1 to %(most)s characters.") % {"most": _LONGEST_FILE_NAME})
    if not content:
        raise invalid("file", _("The file is empty."))
    with _adding(member, task_id) as (person, task):
        if task.attachments.count() >= MOST_ATTACHMENTS:
            raise Refused(
                "too_many_attachments", _("A task holds at most %(most)s files.") % {"most": MOST_ATTACHMENTS}
            )
        attachment = task.attachments.create(
            tenant_id=task.tenant_id,
            name=name,
            size=len(content),
            content=content,
            added_by=person.name,
            added_at=person.now,
        )
        history.record(task, "attached", person.name, person.now, attachment=str(attachment.id), name=name)
    return attachment


def detach(member: Member, task_id: UUID, attachment_id: UUID) -> None:
    with _adding(member, task_id) as (person, task):
        attachment = _find(task, attachment_id)
        if attachment.added_by != person.name and not person.is_operator:
            raise Forbidden(_("Only the person who attached a file, or an operator, can remove it."))
        history.record(task, "detached", person.name, person.now, attachment=str(attachment.id), name=attachment.name)
        attachment.delete()


def attachments(task: Task) -> QuerySet[Attachment]:
    return task.attachments.defer("content").order_by("added_at")


def download(task: Task, attachment_id: UUID) -> HttpResponse:
    """Always as a file to save: a page or an image that a user sent must never run as part of this site."""
    attachment = _find(task, attachment_id)
    headers = {
        "Content-Disposition": content_disposition_header(as_attachment=True, filename=attachment.name),
        "Content-Security-Policy": "sandbox",
        "Cache-Control": "private, no-store",
    }
    return HttpResponse(attachment.content, "application/octet-stream", headers=headers)


def _find(task: Task, attachment_id: UUID) -> Attachment:
    if attachment := attachments(task).filter(id=attachment_id).first():
        return attachment
    raise NotFound(_("The task has no such attachment."))


@contextmanager
def _adding(member: Member, task_id: UUID) -> Iterator[tuple[Person, Task]]:
    with active_task(member, task_id) as (person, task):
        if not may_add(person, task):
            raise Forbidden(_("You can read this task, but not add to it."))
        yield person, task
