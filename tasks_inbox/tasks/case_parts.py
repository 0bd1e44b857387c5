"""The tasks' parts of a case's record. Drafts are private, and stay out."""

from tasks_inbox.models import GuestLink, Receipt, Task, TaskEvent
from tasks_inbox.tasks import comments
from tasks_inbox.tasks.eligibility import holds
from workflows.access.cases import Case, Rows, columns


def _tasks(case: Case) -> Rows:
    for task in columns(
        Task.objects.of(case.tenant).filter(run__in=case.runs).order_by("id"),
        *("id", "run", "step", "step_run", "status", "title", "task_type", "priority", "payload", "approves", "form"),
        *("outcome_forms", "outcomes", "effective_roles", "assignee", "due_at", "outcome", "data", "completed_by"),
        *("on_behalf_of", "guest", "asked_from", "asked_by", "created_at", "ended_at"),
    ):
        case.audited.add(f"task {task['id']}")
        yield task


def _events(case: Case) -> Rows:
    """Comments are among them. One that is kept to a role which the exporter lacks comes without its text."""
    events = TaskEvent.objects.of(case.tenant).filter(task__run__in=case.runs).order_by("task", "id")
    judged = events.annotate(readable=holds(comments.readable(case.exporter)))
    for event in columns(judged, "task", "type", "actor", "at", "data", "readable"):
        yield event if event.pop("readable") else event | {"data": {"role": event["data"]["role"]}}


def _guest_links(case: Case) -> Rows:
    links = GuestLink.objects.of(case.tenant).filter(task__run__in=case.runs).order_by("created_at")
    return columns(links, "task", "holders", "mail", "created_at", "revoked_at")


def _receipts(case: Case) -> Rows:
    return columns(Receipt.objects.of(case.tenant).filter(run__in=case.runs), "run")


PARTS = {"tasks": _tasks, "task_events": _events, "guest_links": _guest_links, "receipts": _receipts}
