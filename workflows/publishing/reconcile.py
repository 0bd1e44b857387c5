"""Compares what is published with the applied triggers, and asks for a publication where they differ."""

import logging
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from workflows import bus
from workflows.db import database
from workflows.models import Publication, Release, TriggerRule, Wakeup, Workflow
from workflows.publishing import activators, outbox, triggers

_BATCH = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    repaired: int
    last: int | None  # the workflow to go on after, or None at the end


def run(reason: Publication.Reason) -> None:
    """Reconciles the workflows of all tenants."""
    after: int | None = 0
    while after is not None:
        after = run_once(Workflow.objects.all(), reason, after).last


def run_once(workflows: QuerySet[Workflow], reason: Publication.Reason, after: int) -> Batch:
    suspects = workflows.filter(
        Exists(TriggerRule.objects.filter(workflow=OuterRef("pk")))
        | Exists(Publication.objects.filter(workflow=OuterRef("pk"), status__in=Publication.OPEN))
        | Exists(Release.objects.filter(pk=OuterRef("published"), triggers__0__isnull=False))
        | Q(published=None, applied__isnull=False)
        | (Q(published__isnull=False) & ~Q(applied=F("published")))
    )
    batch = list(suspects.filter(pk__gt=after).order_by("pk").values_list("tenant", "pk")[:_BATCH])
    repaired = 0
    for tenant, pk in batch:
        try:
            repaired += _repair(tenant, pk, reason)
        except database.UNAVAILABLE:
            raise
        except Exception:
            logger.exception("The triggers of workflow %d of tenant `%s` could not be checked.", pk, tenant)
    return Batch(repaired, batch[-1][1] if len(batch) == _BATCH else None)


@transaction.atomic
def _repair(tenant: str, pk: int, reason: Publication.Reason) -> bool:
    """Queues a publication if the triggers differ. A locked workflow is being published, and is skipped."""
    unlocked = Workflow.objects.of(tenant).select_for_update(no_key=True, skip_locked=True)
    if (workflow := unlocked.defer("definition").filter(pk=pk).first()) is None:
        return False
    latest = outbox.latest(workflow)
    if latest and latest.status in Publication.OPEN:
        if Wakeup.objects.of(tenant).filter(queue=bus.ENGINE, kind=outbox.WAKEUP, number=pk).exists():
            return False
        bus.schedule(outbox.wakeup(workflow))
        return True
    given_up = latest and latest.status == Publication.Status.FAILED and workflow.applied_id != latest.release_id
    if (given_up and reason == Publication.Reason.RECONCILE) or not _differs(workflow):
        return False
    logger.warning("The triggers of `%s` differ from its published version, and are being repaired.", workflow.slug)
    outbox.add(workflow, reason)
    return True


def _differs(workflow: Workflow) -> bool:
    """Whether the triggers differ from the release. A failed one does not count, since a retry would fail too."""
    wanted, rules = triggers.wanted(workflow.published), list(workflow.triggers.all())
    missing = wanted.keys() - {rule.slug for rule in rules}
    extra_or_stale = (
        rule.definition != wanted.get(rule.slug) or not activators.of(rule).is_live(rule)
        for rule in rules
        if rule.error is None
    )
    return workflow.applied_id != workflow.published_id or bool(missing) or any(extra_or_stale)
