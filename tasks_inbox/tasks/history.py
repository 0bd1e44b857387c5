"""A task's history, written in the transaction that changes the task."""

from datetime import datetime

from tasks_inbox.models import Task, TaskEvent
from workflows.access import audit
from workflows.db import prepared
from workflows.engine.tasks import GUEST
from workflows.language.data import Json

# The audit log outlives retention, so it gets who did what, and not what a form or a comment said.
_AUDITED = (
    *("assigned", "reassigned", "released", "completed", "commented", "attached", "detached", "asked", "put_aside"),
    *("guest_link_read", "guest_link_revoked", "guest_link_renewed"),
)
_FACTS = ("assignee", "previous", "roles", "outcome", "on_behalf_of", "attachment", "reason")


def record(task: Task, what: str, actor: str | None, at: datetime, /, **data: Json) -> TaskEvent:
    """Adds an event to the task's history. Values that are None are left out."""
    said = {name: value for name, value in data.items() if value is not None}
    if actor and what in _AUDITED:
        facts = {name: said[name] for name in _FACTS if name in said}
        who = GUEST if actor.startswith(GUEST) else actor  # a guest's address is the case's data
        audit.record(task.tenant_id, who, f"task.{what}", f"task {task.id}", **facts)
    return prepared.insert(TaskEvent(tenant_id=task.tenant_id, task=task, type=what, actor=actor, at=at, data=said))
