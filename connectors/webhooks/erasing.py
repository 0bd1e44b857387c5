"""Erases deliveries' payloads when their run is deleted. The rows stay, so that duplicates are still detected."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from connectors.models import Delivery
from workflows.db import database
from workflows.models import Run, Signal


def erase_with_runs(tenant: str, run_ids: Collection[UUID]) -> None:
    """Erases the payloads of these runs. A pending delivery keeps its own, and is later among the `leftovers`."""
    deliveries = Delivery.objects.of(tenant)
    erase(deliveries.filter(run_id__in=run_ids))
    erase(deliveries.filter(signal_id__in=Signal.objects.of(tenant).filter(run__in=run_ids).values("id"), run_id=None))


def leftovers(tenant: str) -> QuerySet[Delivery]:
    run = Run.objects.of(tenant).filter(id=OuterRef("run_id"))
    return _erasable(Delivery.objects.of(tenant)).filter(~Exists(run), run_id__isnull=False)


def erase(deliveries: QuerySet[Delivery]) -> int:
    """Erases payloads, and receipts too, which hold a signal's key or a reply that may repeat the payload."""
    return _erasable(deliveries).update(payload=b"", receipt=None, erased_at=database.now())


def _erasable(deliveries: QuerySet[Delivery]) -> QuerySet[Delivery]:
    return deliveries.filter(settled_at__isnull=False, erased_at=None)
