"""The lease that says which beat sends the jobs."""

from datetime import timedelta

from django.db.models import Q

from workflows.models import Leadership
from workflows.models.base import Now

LEASE = timedelta(seconds=150)


def renew(holder: str) -> bool:
    """Renews the lease. Its row stays locked until the caller commits, so nobody can take over before then."""
    return bool(Leadership.objects.filter(holder=holder).update(expires_at=Now() + LEASE))


def take(holder: str) -> str | None:
    """Takes the lease if it is free. Returns the previous holder, which is empty if there was none or it resigned."""
    lease = Leadership.objects.select_for_update(skip_locked=True).filter(Q(expires_at__lte=Now()) | Q(holder=""))
    if (before := lease.values_list("holder", flat=True).first()) is not None:
        Leadership.objects.update(holder=holder, expires_at=Now() + LEASE)
    return before


def resign(holder: str) -> None:
    Leadership.objects.filter(holder=holder).update(holder="")


def install() -> None:
    Leadership.objects.get_or_create(defaults={"holder": "", "expires_at": Now()})


def is_held() -> bool:
    return Leadership.objects.filter(expires_at__gt=Now()).exclude(holder="").exists()
