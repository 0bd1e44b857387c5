"""The log of a run's stale and failed wakeups. The history holds only what changed the run."""

from django.db import models

from workflows.models.base import HotRow, Now, one_of
from workflows.models.runs import Run

FATES = ("stale", "retried", "dead_lettered", "replayed")


class Mishap(HotRow):
    # Without a constraint, so that noting one never waits for the run's lock.
    run = models.ForeignKey(Run, models.CASCADE, related_name="mishaps", db_constraint=False)
    wakeup = models.UUIDField()
    kind = models.CharField(max_length=32)
    step = models.CharField(max_length=128, null=True)
    fate = models.CharField(max_length=16, choices=[(fate, fate.replace("_", " ").capitalize()) for fate in FATES])
    delivery = models.PositiveIntegerField()
    error = models.TextField(null=True)
    after_sequence = models.PositiveIntegerField()  # the history's last line at the time
    node = models.TextField()
    at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [one_of("mishap_fate", "fate", FATES)]
