"""Completing a task. Its run advances in the same transaction."""

from uuid import UUID

from tasks_inbox.eligibility import eligible
from tasks_inbox.models import ACTIVE, Task
from workflows.engine import events
from workflows.errors import Forbidden, Refused, invalid
from workflows.language.data import JsonObject
from workflows.language.schemas import Schema
from workflows.models import Member
from workflows.runtime.store import Cause
from workflows.runtime.transition import locked


def complete(member: Member, run_id: UUID, task_id: UUID, outcome: str | None, data: JsonObject) -> Task:
    with locked(member.tenant_id, run_id, Cause(member.username)) as t:
        tasks = Task.objects.of(member.tenant_id).filter(id=task_id)
        task = tasks.get()
        if task.status not in ACTIVE:
            raise Refused("task_closed", f"The task is {task.status}.")
        if not tasks.filter(eligible(member)).exists() or task.assignee not in (None, member.username):
            raise Forbidden("This task is not yours to complete.")
        if outcome is None and len(task.outcomes) == 1:
            outcome = task.outcomes[0]
        if outcome not in task.outcomes:
            raise invalid("outcome", f"Choose one of: {', '.join(task.outcomes)}.")
        for form in (task.form, task.outcome_forms.get(outcome)):
            data = Schema(form).accept(data, ("data",)) if form else data
        task.status, task.outcome, task.data, task.completed_by, task.ended_at = (
            "completed",
            outcome,
            data,
            member.username,
            t.now,
        )
        task.save()
        result = {"outcome": outcome, "data": data, "completed_by": member.username, "on_behalf_of": None}
        t.apply(events.TaskCompleted(task.step_run_id, task.id, result))
    return task
