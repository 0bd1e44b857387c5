"""The runs that members follow as their own requests."""

from django.db import models

from workflows.models.base import HotRow
from workflows.models.runs import Run


class RunRequest(HotRow):
    """A run of a workflow that has `startable_by`, with whom it is for. Other runs have no row, and pay nothing."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    username = models.CharField(max_length=150)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(name="request_by_member", fields=["tenant", "username", "run"])]
