"""What the engine asks of the inbox. These run in the transaction that moves the run."""

from tasks_inbox.models import Task
from workflows.engine import effects
from workflows.runtime.transition import Transition, on


@on(effects.OpenTask)
def _open(t: Transition, opened: effects.OpenTask) -> None:
    copied = ("id", "step", "title", "task_type", "route", "priority", "payload", "outcomes", "form", "outcome_forms")
    copied += ("defaults", "workflow_roles", "task_roles", "runtime_roles", "assignee")
    Task.objects.create(
        **{name: getattr(opened, name) for name in copied},
        tenant_id=t.run.tenant,
        run_id=t.run.id,
        step_run_id=opened.step_run,
        workflow=t.run.workflow,
        status="assigned" if opened.assignee else "open",
        effective_roles=opened.runtime_roles or opened.task_roles or opened.workflow_roles,
        due_at=opened.due,
        created_at=t.now,
    )


@on(effects.WithdrawTask)
def _withdraw(t: Transition, withdrawn: effects.WithdrawTask) -> None:
    Task.objects.of(t.run.tenant).filter(id=withdrawn.id).update(status="withdrawn", ended_at=t.now)
