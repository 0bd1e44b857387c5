"""Tasks and their history."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from workflows.models import Run, StepRun
from workflows.models.base import DataField, HotRow, ends_when, one_of

ACTIVE = ("open", "assigned")
CLOSED = ("completed", "withdrawn")


class Task(HotRow):
    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="tasks")
    step_run = models.ForeignKey(StepRun, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    workflow = models.CharField(max_length=128)
    step = models.CharField(max_length=128)
    status = models.CharField(max_length=16)
    title = models.TextField()
    task_type = models.CharField(max_length=256)
    route = models.TextField(null=True)
    priority = models.PositiveSmallIntegerField()
    payload = DataField(null=True)
    outcomes = ArrayField(models.TextField())
    form = DataField(null=True)
    outcome_forms = DataField(default=dict)
    defaults = DataField(default=dict)
    workflow_roles = ArrayField(models.TextField())
    task_roles = ArrayField(models.TextField())
    runtime_roles = ArrayField(models.TextField())
    effective_roles = ArrayField(models.TextField())
    assignee = models.CharField(max_length=150, null=True)
    due_at = models.DateTimeField(null=True)
    outcome = models.TextField(null=True)
    data = DataField(null=True)
    completed_by = models.CharField(max_length=150, null=True)
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [one_of("task_status", "status", ACTIVE + CLOSED), ends_when("task_ended", CLOSED)]
        indexes = [models.Index(name="task_by_status", fields=["tenant", "status", "id"])]
