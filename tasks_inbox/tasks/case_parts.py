"""The tasks' parts of a case's record. Drafts are private, and stay out."""

from tasks_inbox.models import Task, TaskEvent
from workflows.access.cases import Case, Rows, columns


def _tasks(case: Case) -> Rows:
    for task in columns(
        Task.objects.of(case.tenant).filter(run__in=case.runs).order_by("id"),
        *("id", "run", "step", "step_run", "status", "title", "task_type", "priority", "payload", "approves", "form"),
        *("outcome_forms", "outcomes", "effective_roles", "assignee", "due_at", "outcome", "data", "completed_by"),
        *("on_behalf_of", "created_at", "ended_at"),
    ):
        case.audited.add(f"task {task['id']}")
        yield task


def _events(case: Case) -> Rows:
    """Notes are among them, as `commented`."""
    events = TaskEvent.objects.of(case.tenant).filter(task__run__in=case.runs).order_by("task", "id")
    return columns(events, "task", "type", "actor", "at", "data")


PARTS = {"tasks": _tasks, "task_events": _events}
