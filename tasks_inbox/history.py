"""A task's history, written in the transaction that changes the task."""

from datetime import datetime

from tasks_inbox.models import Task, TaskEvent
from workflows.language.data import Json


def record(task: Task, what: str, actor: str | None, at: datetime, /, **data: Json) -> TaskEvent:
    """Whatever is None is left out of the event's data."""
    said = {name: value for name, value in data.items() if value is not None}
    return TaskEvent.objects.create(tenant_id=task.tenant_id, task=task, type=what, actor=actor, at=at, data=said)
