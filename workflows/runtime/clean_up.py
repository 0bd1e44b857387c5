"""Deletes what has expired. Each pass is bounded, and safe to run twice."""

from datetime import timedelta

from django.db import models

from workflows import database
from workflows.models import IdempotencyKey, Signal

IDEMPOTENCY_KEYS_LAST = timedelta(days=30)
_EXPIRED_SIGNALS_LAST = timedelta(days=7)  # a worker that was down can still match one that was alive during a wait
_BATCH = 1_000


def run_once() -> int:
    """Across all tenants. Gives the number of rows that went."""
    now = database.now()
    signals = Signal.objects.filter(run=None, expires_at__lt=now - _EXPIRED_SIGNALS_LAST)
    keys = IdempotencyKey.objects.filter(created_at__lt=now - IDEMPOTENCY_KEYS_LAST)
    return _delete_some(signals) + _delete_some(keys)


def _delete_some(rows: models.QuerySet[models.Model]) -> int:
    return rows.filter(pk__in=rows.values("pk")[:_BATCH]).delete()[0]
