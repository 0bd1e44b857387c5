"""Tells the engine's pages and routes which approval a step run has."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import F

from tasks_inbox.models import Task
from workflows.language.data import JsonObject
from workflows.models import StepRun


def latest(step_runs: Sequence[StepRun]) -> dict[UUID, JsonObject]:
    tasks = Task.objects.of(step_runs[0].tenant_id).filter(
        run__in={row.run_id for row in step_runs}, step_run__in=[row.id for row in step_runs], asked_from=None
    )
    shown = tasks.order_by("created_at", "id").values("step_run", "status", "outcome", "completed_by", task=F("id"))
    return {task["step_run"]: {name: value for name, value in task.items() if name != "step_run"} for task in shown}
