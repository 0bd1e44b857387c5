"""Step runs and their attempts, timers, incidents and compensations. Only `workflows.runtime` writes them."""

from uuid import UUID

from django.db import models

from workflows.models.base import DataField, HotRow, ends_when, one_of
from workflows.models.runs import Run

STEP_STATUSES = ("running", "waiting", "incident", "completed", "failed", "timed_out", "skipped", "withdrawn")
ATTEMPT_STATUSES = ("succeeded", "failed", "lost")
TIMER_STATUSES = ("pending", "fired", "cancelled")
INCIDENT_STATUSES = ("open", "retrying", "resolved")
ENTRY_STATUSES = ("pending", "running", "completed", "failed", "skipped")


class StepRun(HotRow):
    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False)
    position = models.BigIntegerField()  # orders the step runs of one run
    step = models.CharField(max_length=128)
    kind = models.CharField(max_length=16)
    iteration = models.PositiveIntegerField()
    index = models.PositiveIntegerField(null=True)
    status = models.CharField(max_length=16)
    input = DataField(null=True)
    output = DataField(null=True)
    error = DataField(null=True)
    edges = models.JSONField(default=list)  # those taken, like "next.0"
    idempotency_key = models.UUIDField(null=True)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                name="step_runs_once", fields=["run", "step", "iteration", "index"], nulls_distinct=False
            ),
            one_of("step_run_status", "status", STEP_STATUSES),
        ]
        indexes = [
            models.Index(
                name="step_run_by_key", fields=["idempotency_key"], condition=models.Q(idempotency_key__isnull=False)
            )
        ]

    @property
    def key(self) -> UUID:
        """Its idempotency key. A step run that was entered in format 1 uses its id."""
        return self.idempotency_key or self.id


class StepItem(HotRow):
    """An item of an `each` that has not started yet."""

    step_run = models.ForeignKey(StepRun, models.CASCADE, related_name="+", db_index=False)
    index = models.PositiveIntegerField()
    value = DataField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="step_item_index", fields=["step_run", "index"])]


class Attempt(HotRow):
    """One attempt of a call. It is written when it ends, in the transaction that advances the run."""

    id = models.UUIDField(primary_key=True)
    step_run = models.ForeignKey(StepRun, models.CASCADE, related_name="attempts", db_constraint=False)  # as for events
    number = models.PositiveIntegerField()
    status = models.CharField(max_length=16)
    late = models.BooleanField()  # its result came after the run had stopped waiting for it
    output = DataField(null=True)
    error = DataField(null=True)
    node = models.TextField()
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()

    class Meta:
        ordering = ["number"]
        constraints = [one_of("attempt_status", "status", ATTEMPT_STATUSES)]


class Timer(HotRow):
    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="timers")
    step_run = models.ForeignKey(
        StepRun, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    purpose = models.CharField(max_length=16)
    status = models.CharField(max_length=16)
    due_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [one_of("timer_status", "status", TIMER_STATUSES), ends_when("timer_ended", TIMER_STATUSES[1:])]
        indexes = [models.Index(name="timer_unfired", fields=["due_at"], condition=models.Q(status="pending"))]


class Incident(HotRow):
    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="incidents")
    step = models.CharField(max_length=128)
    step_run = models.ForeignKey(
        StepRun, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    status = models.CharField(max_length=16, choices=[(status, status.capitalize()) for status in INCIDENT_STATUSES])
    code = models.TextField()
    error = DataField()
    idempotency_key = models.UUIDField(null=True)  # of its call, if that has or may have taken effect
    halts = models.BooleanField(db_default=True)  # false if its step is over, and only that effect is left
    opened_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            one_of("incident_status", "status", INCIDENT_STATUSES),
            ends_when("incident_resolved", ["resolved"], "resolved_at"),
        ]
        indexes = [models.Index(name="incident_by_status", fields=["tenant", "status", "id"])]


class CompensationEntry(HotRow):
    step_run = models.OneToOneField(  # the one that it undoes. An inherited entry has an id of its own instead.
        StepRun, models.DO_NOTHING, primary_key=True, related_name="+", db_constraint=False
    )
    run = models.ForeignKey(Run, models.CASCADE, related_name="compensations", db_index=False)
    step = models.CharField(max_length=128)
    compensation_step = models.CharField(max_length=128)
    order = models.PositiveIntegerField()
    status = models.CharField(max_length=16)
    result = DataField(null=True)
    inherited = DataField(null=True)  # in a restart: the `key` and `input` of the earlier run's step run

    class Meta:
        verbose_name_plural = "compensation entries"
        constraints = [
            models.UniqueConstraint(name="compensation_order", fields=["run", "order"]),
            one_of("compensation_status", "status", ENTRY_STATUSES),
        ]
        indexes = [
            models.Index(name="compensation_pending", fields=["run", "order"], condition=models.Q(status="pending"))
        ]
