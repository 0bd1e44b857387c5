"""What lets people without an account in. A link's secret is never stored, only its digest."""

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from tasks_inbox.models.tasks import Task
from workflows.models import Run
from workflows.models.base import HotRow, one_of


class Mail(models.TextChoices):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"
    NO_SERVER = "no_server"


class GuestLink(HotRow):
    """One link to a guest's task. Sending it again makes a new one."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)  # the secret is derived from it, so it is never shown
    task = models.ForeignKey(Task, models.CASCADE, related_name="links")
    digest = models.CharField(max_length=64)
    holders = ArrayField(models.TextField())  # the members who could use it
    mail = models.CharField(max_length=16, choices=Mail)
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(name="guest_link_digest", fields=["digest"]),
            models.UniqueConstraint(name="guest_link_per_task", fields=["task"], condition=Q(revoked_at=None)),
            one_of("guest_link_mail", "mail", Mail.values),
        ]


class Receipt(HotRow):
    """Lets whoever sent a public form see how their run stands."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(name="receipt_digest", fields=["digest"])]


class GuestUse(HotRow):
    """One start or upload by an outsider, kept for as long as it counts against a limit."""

    subject = models.TextField()
    source = models.CharField(max_length=64)  # a digest of their address
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(name="guest_use_by_subject", fields=["tenant", "subject", "at"])]
