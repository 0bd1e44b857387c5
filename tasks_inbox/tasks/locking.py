"""The locks for changing a task. The order is the username's lock, then the run's."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from tasks_inbox.models import Task
from tasks_inbox.tasks.eligibility import Person
from workflows.db import database
from workflows.errors import Refused
from workflows.language.data import timestamp_text
from workflows.models import Member, Run


@contextmanager
def active_task(member: Member, task_id: UUID, *, giving_to: str | None = None) -> Iterator[tuple[Person, Task]]:
    """Locks the task's run in a transaction, and yields the caller and the task. Refuses a closed task."""
    with transaction.atomic():
        run_id = Person(member).find(task_id).run_id
        if giving_to:
            hold_name(member.tenant_id, giving_to)
        lock_run(member.tenant_id, run_id)
        person = Person(member)
        task = person.find(task_id)
        require_active(task)
        yield person, task


def hold_name(tenant: str, username: str, *, alone: bool = False) -> None:
    """Locks a username, so that nobody is given a task while they are being deactivated.

    Only a change to the member takes it exclusively. A transition takes it after its run's lock. That can deadlock only
    with a change that also takes a task of the same run away, and the loser is then retried.
    """
    database.lock_name("assignee", tenant, username, shared=not alone)


def lock_run(tenant: str, run_id: UUID) -> None:
    Run.objects.of(tenant).filter(id=run_id).select_for_update(no_key=True).values_list("id").first()


def each_locked(tenant: str, tasks: QuerySet[Task]) -> Iterator[Task]:
    """Yields each task as it stands once its run is locked. Parent runs are locked before their children."""
    for run_id in list(tasks.order_by("run_id").values_list("run_id", flat=True).distinct()):
        lock_run(tenant, run_id)
        yield from tasks.filter(run=run_id)


def require_active(task: Task) -> None:
    if task.ended_at is None:
        return
    if task.completed_by:
        who = f"{task.completed_by} for {task.on_behalf_of}" if task.on_behalf_of else task.completed_by
        what = f"completed by {who} at {timestamp_text(task.ended_at)}, with the outcome `{task.outcome}`"
    else:
        event = task.events.filter(type="withdrawn").get()
        what = f"withdrawn by {event.actor or 'its workflow'} at {timestamp_text(event.at)} ({event.data['reason']})"
    raise Refused("task_closed", f"The task was {what}.")
