"""When a member is deactivated or loses a role, the tasks that they can no longer work return to the pool."""

from typing import Any

from tasks_inbox.models import IS_ACTIVE, Task
from tasks_inbox.tasks import assignment, four_eyes, questions
from tasks_inbox.tasks.eligibility import Person
from tasks_inbox.tasks.locking import each_locked, hold_name
from workflows.db import database
from workflows.models import Member


def return_tasks(member: Member, actor: str | None, **_: Any) -> None:
    hold_name(member.tenant_id, member.username, alone=True)
    four_eyes.bar_newcomer(member)
    lost = Task.objects.of(member.tenant_id).filter(IS_ACTIVE, assignee=member.username)
    if member.active:
        lost = lost.exclude(Person(member).has_role)
    reason = f"{member.username} {'no longer has its roles' if member.active else 'was deactivated'}."
    for task in each_locked(member.tenant_id, lost):
        if task.asked_from_id:  # it has no pool
            questions.withdraw(task, actor, database.now(), reason)
        else:
            assignment.hand(task, None, actor, database.now(), reason)
