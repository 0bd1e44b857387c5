"""Publications, which are the outbox for trigger changes, and the triggers and firings that result."""

from django.db import models

from workflows.models.base import DataField, Now, TenantRow, one_of
from workflows.models.definitions import Release, Workflow
from workflows.models.runs import Run


class Publication(TenantRow):
    class Status(models.TextChoices):
        PENDING = "pending"
        IN_PROGRESS = "in_progress"
        COMPLETED = "completed"
        PARTIAL_SUCCESS = "partial_success"
        FAILED = "failed"

    class Reason(models.TextChoices):
        PUBLISH = "publish"
        STARTUP = "startup"
        TAKEOVER = "leadership-takeover"
        RECONCILE = "reconcile"

    OPEN = (Status.PENDING, Status.IN_PROGRESS)

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="publications", db_index=False)
    release = models.ForeignKey(Release, models.PROTECT, null=True, related_name="+", db_index=False)  # null: none
    status = models.CharField(max_length=16, default=Status.PENDING)
    reason = models.CharField(max_length=32)
    triggers = DataField(default=list)  # {id, status, error} for each
    error = models.TextField(null=True)
    token = models.UUIDField(null=True)  # of the live claim, and the id of the wakeup that ends its lease
    lease_until = models.DateTimeField(null=True)
    claims = models.PositiveIntegerField(default=0)
    created_by = models.CharField(max_length=150, null=True)
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            one_of(
                "publication_status", "status", ("pending", "in_progress", "completed", "partial_success", "failed")
            ),
            one_of("publication_reason", "reason", ("publish", "startup", "leadership-takeover", "reconcile")),
            models.UniqueConstraint(
                name="publication_one_open_of_each_status",
                fields=["workflow", "status"],
                condition=models.Q(status__in=["pending", "in_progress"]),
            ),
            models.CheckConstraint(
                name="publication_in_progress_is_leased",
                condition=models.Q(status="in_progress", token__isnull=False, lease_until__isnull=False)
                | (~models.Q(status="in_progress") & models.Q(token__isnull=True, lease_until__isnull=True)),
            ),
        ]
        indexes = [models.Index(name="publication_by_workflow", fields=["workflow", "id"])]


class TriggerRule(TenantRow):
    """A trigger as it was last applied. The row lasts for as long as published versions keep the trigger's id."""

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="triggers", db_index=False)
    slug = models.CharField("id", max_length=128)
    path = models.CharField(max_length=32)  # in the definition, like `triggers[0]`
    kind = models.CharField(max_length=16)
    definition = DataField()
    error = models.TextField(null=True)  # why it is not live
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name = "trigger"
        constraints = [models.UniqueConstraint(name="trigger_rule_slug", fields=["workflow", "slug"])]

    def __str__(self) -> str:
        return self.slug

    @property
    def status(self) -> str:
        return "active" if self.error is None else "failed"


class ScheduledAction(TenantRow):
    """A cron trigger's progress: every due time before `next_at` has been dealt with."""

    rule = models.OneToOneField(TriggerRule, models.CASCADE, related_name="schedule")
    cron = models.TextField()
    timezone = models.TextField()
    next_at = models.DateTimeField()
    wakeup = models.UUIDField(unique=True)  # the only one that may fire it
    last_run = models.UUIDField(null=True)  # the latest that it started, or that one's latest known successor


_UNRESOLVED = models.Q(outcome__in=("skipped", "refused"), dismissed_at=None)


class Firing(TenantRow):
    """The outcome of one due time. It outlives its rule, so that no later version can fire that time again."""

    class Outcome(models.TextChoices):
        STARTED = "started"
        SKIPPED = "skipped"
        REFUSED = "refused"

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="firings", db_index=False)
    trigger = models.CharField(max_length=128)
    scheduled_at = models.DateTimeField()
    through = models.DateTimeField(null=True)  # for a long outage: all instants up to this one were skipped too
    cron = models.TextField(null=True)  # with `timezone`, what planned those
    timezone = models.TextField(null=True)
    outcome = models.CharField(max_length=16, choices=Outcome)
    reason = models.TextField(null=True)
    detail = models.TextField(null=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(db_default=Now())
    dismissed_at = models.DateTimeField(null=True)
    dismissed_by = models.CharField(max_length=150, null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(name="firing_happens_once", fields=["workflow", "trigger", "scheduled_at"]),
            one_of("firing_outcome", "outcome", ("started", "skipped", "refused")),
            models.CheckConstraint(
                name="firing_starts_or_says_why",
                condition=models.Q(outcome="started", reason__isnull=True)
                | (~models.Q(outcome="started") & models.Q(reason__isnull=False, run__isnull=True)),
            ),
        ]
        indexes = [
            models.Index(name="firing_by_tenant", fields=["tenant", "id"]),
            models.Index(name="firing_unresolved", fields=["tenant", "id"], condition=_UNRESOLVED),
        ]

    def __str__(self) -> str:
        return f"{self.workflow.slug}/{self.trigger}"

    @staticmethod
    def unresolved() -> models.Q:
        return _UNRESOLVED

    @property
    def is_unresolved(self) -> bool:
        return self.outcome != self.Outcome.STARTED and self.dismissed_at is None
