"""What the inbox knows about people, beyond their roles."""

from datetime import datetime, timedelta

from django.db import models
from django.db.models import F, Q

from workflows.models import Member
from workflows.models.base import Now, TenantRow


class Absence(TenantRow):
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    substitute = models.ForeignKey(Member, models.CASCADE, related_name="+")
    start = models.DateTimeField()
    end = models.DateTimeField()
    recorded_by = models.CharField(max_length=150)
    by_operator = models.BooleanField()  # then the substitute needs none of a task's roles
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            models.CheckConstraint(name="absence_has_length", condition=Q(end__gt=F("start"))),
            models.CheckConstraint(name="absence_of_another", condition=~Q(member=F("substitute"))),
        ]
        indexes = [models.Index(name="absence_by_tenant", fields=["tenant", "id"])]

    def __str__(self) -> str:
        return f"{self.substitute} for {self.member}"

    @property
    def last_second(self) -> datetime:
        """To show instead of `end`, which after a whole day falls on the next one."""
        return self.end - timedelta(seconds=1)


class Preferences(TenantRow):
    """A person's display settings. A blank one is taken from the browser."""

    member = models.OneToOneField(Member, models.CASCADE, primary_key=True, related_name="+")
    timezone = models.CharField(max_length=64, blank=True)
    decimal_mark = models.CharField(max_length=1, blank=True)
