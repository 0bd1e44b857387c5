"""Moving a task between people and roles."""

from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from tasks_inbox.models import Draft, Task
from tasks_inbox.tasks import guest_links, history, mail
from tasks_inbox.tasks.eligibility import Person, obstacle
from tasks_inbox.tasks.locking import active_task
from workflows.access import usernames
from workflows.errors import BadRequest, Forbidden, Refused, invalid
from workflows.language.data import timestamp_text
from workflows.models import Member, Run

_MOST_TRIED = 20  # tasks that colleagues take at the same moment


def claim(member: Member, task_id: UUID, reason: str | None = None) -> bool:
    """Assigns the task to the caller. Returns whether anything changed."""
    with active_task(member, task_id, giving_to=member.username) as (person, task):
        if why := person.why_not(task) if task.guest else obstacle(task, person.name):
            raise Forbidden(why, "not_eligible")
        if task.assignee not in (None, person.name):
            raise Refused("task_assigned", _("%(name)s has already taken this task.") % {"name": task.assignee})
        return hand(task, person.name, person.name, person.now, reason)


@transaction.atomic
def claim_next(person: Person, tasks: QuerySet[Task]) -> Task | None:
    """The first of the tasks that the person may complete, claimed for them if it was in the pool.

    It passes over one that a colleague has begun to fill in. It waits for no run's lock, since the caller may hold one.
    """
    others = Draft.objects.of(person.tenant).filter(task=OuterRef("id")).exclude(member=person.member)
    free = Run.objects.of(person.tenant).select_for_update(no_key=True, skip_locked=True).values("id")
    ready = tasks.filter(person.may_complete).exclude(aside_until__gt=person.now)
    for task in ready.exclude(Exists(others), assignee=None)[:_MOST_TRIED]:
        if task.assignee:
            return task
        with suppress(Refused):
            if free.filter(id=task.run_id).first():
                claim(person.member, task.id)
                return task
    return None


@transaction.atomic
def put_aside(member: Member, task_id: UUID, until: datetime | None) -> None:
    """Claims the task, and keeps it off the caller's list until then. With None, it is back at once."""
    with active_task(member, task_id, giving_to=member.username) as (person, task):
        if until and until <= person.now:
            raise invalid("until", _("Choose a day after today."))
        is_theirs = task.assignee and person.meets(person.may_complete, task)
        if (until or task.assignee) and not is_theirs:
            claim(member, task_id)
        if until != task.aside_until:
            task.aside_until = until
            task.save(update_fields=["aside_until"])
            what = "put_aside" if until else "brought_back"
            history.record(task, what, person.name, person.now, until=until and timestamp_text(until))


def to_user(member: Member, task_id: UUID, username: str, reason: str | None = None) -> None:
    username = usernames.spelt(username, member.tenant_id)
    with active_task(member, task_id, giving_to=username) as (person, task):
        if not may_move(person, task):
            raise Forbidden(_("Only the task's assignee or an operator can hand it to someone."))
        if why := obstacle(task, username):
            raise BadRequest("not_eligible", why)
        hand(task, username, person.name, person.now, reason)


def to_roles(member: Member, task_id: UUID, roles: list[str], reason: str | None = None) -> None:
    """Gives the task to these roles, dropping any that escalations added. An empty list restores the definition's."""
    with active_task(member, task_id) as (person, task):
        if not person.is_operator:
            raise Forbidden(_("Only an operator can change a task's roles."))
        _require_pool(task)
        _take_from_guest(task, person.now)
        previous = task.assignee
        task.runtime_roles = list(dict.fromkeys(roles))
        task.effective_roles = task.named_roles
        task.give_to(None)
        task.save(update_fields=["runtime_roles", "effective_roles", "assignee", "status", "aside_until"])
        history.record(
            task, "reassigned", person.name, person.now, roles=task.effective_roles, previous=previous, reason=reason
        )


def release(member: Member, task_id: UUID, reason: str | None = None) -> bool:
    with active_task(member, task_id) as (person, task):
        _require_pool(task)
        repeated = task.assignee is None and person.meets(person.eligible, task)
        if not repeated and not may_move(person, task):
            raise Forbidden(_("Only the task's assignee or an operator can release it."))
        return hand(task, None, person.name, person.now, reason)


def hand(task: Task, username: str | None, actor: str | None, now: datetime, reason: str | None = None) -> bool:
    """Sets the assignee, or returns the task to the pool. The caller has locked the run and checked the rules."""
    previous = task.assignee
    if username == previous:
        return False
    _take_from_guest(task, now)
    task.give_to(username)
    task.save(update_fields=["assignee", "status", "aside_until"])
    what = "released" if username is None else "reassigned" if previous else "assigned"
    history.record(task, what, actor, now, assignee=username, previous=previous, reason=reason or None)
    if username and username != actor:
        mail.announce(task, "assigned", now)
    return True


def may_move(person: Person, task: Task) -> bool:
    return person.is_operator or task.assignee == person.name


def _require_pool(task: Task) -> None:
    if task.asked_from_id:
        raise Refused("task_is_question", _("A question is for one person. Answer it, or hand it to someone else."))


def _take_from_guest(task: Task, now: datetime) -> None:
    if task.guest:
        guest_links.end(task, now)
        task.guest = None
        task.save(update_fields=["guest"])
