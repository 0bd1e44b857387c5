"""A worker's part of a publication: one transaction claims it, and a second applies all of it or nothing.

A claim has a lease of its own, because the bus renews a wakeup's for as long as the process lives, even if its handler
hangs. A wakeup at the lease's end lets another worker take over, and the new token shuts the old one out.
"""

import logging
from datetime import timedelta

from django.db import transaction

from workflows import bus
from workflows.bus.store import recall
from workflows.db import database
from workflows.models import Publication, Workflow
from workflows.publishing import locks, outbox, triggers

LEASE = timedelta(seconds=10)
MOST_CLAIMS = 5

logger = logging.getLogger(__name__)


def handle(wakeup: bus.Claim) -> None:
    if publication := claim(wakeup):
        apply(publication)


@transaction.atomic
def claim(wakeup: bus.Claim) -> Publication | None:
    workflow, now = _lock(wakeup.tenant_id, wakeup.number), database.now()
    bus.finish(wakeup)
    unsettled = {each.status: each for each in workflow.publications.filter(status__in=Publication.OPEN)}
    begun, pending = unsettled.get(Publication.Status.IN_PROGRESS), unsettled.get(Publication.Status.PENDING)
    if begun and begun.lease_until and begun.lease_until > now:
        return None  # its end, or its lease's, brings another wakeup
    if begun and (pending or begun.claims >= MOST_CLAIMS):
        then = "A newer publication took its place." if pending else "See the workers' log, and publish again."
        begun.triggers = [{**each, "status": "failed", "error": "It was not applied."} for each in begun.triggers]
        _finish(begun, Publication.Status.FAILED, f"No worker finished it in {begun.claims} attempts. {then}")
        begun = None
    if publication := begun or pending:
        lease_end = outbox.wakeup(workflow)
        publication.token = lease_end.id
        publication.lease_until = lease_end.due_at = now + LEASE
        publication.status, publication.updated_at = Publication.Status.IN_PROGRESS, now
        publication.claims += 1
        publication.save()
        bus.schedule(lease_end)
    return publication


@transaction.atomic
def apply(publication: Publication) -> None:
    workflow = _lock(publication.tenant_id, publication.workflow_id)
    if not workflow.publications.filter(pk=publication.pk, token=publication.token).exists():
        raise bus.Stale
    rules = triggers.switch(workflow, publication.release, publication.created_at)
    publication.triggers = [{"id": rule.slug, "status": rule.status, "error": rule.error} for rule in rules]
    if failed := [f"`{rule.slug}`" for rule in rules if rule.error]:
        status = Publication.Status.PARTIAL_SUCCESS if len(failed) < len(rules) else Publication.Status.FAILED
        _finish(publication, status, f"{len(failed)} of {len(rules)} triggers failed: {', '.join(failed)}.")
    else:
        _finish(publication, Publication.Status.COMPLETED, None)
    if workflow.publications.filter(status=Publication.Status.PENDING).exists():
        bus.schedule(outbox.wakeup(workflow))


def _lock(tenant: str, workflow: int) -> Workflow:
    locks.give_up_if_stuck_for(LEASE)  # so that publish and unpublish still work
    return Workflow.objects.of(tenant).select_for_update(no_key=True).defer("definition").get(pk=workflow)


def _finish(publication: Publication, status: Publication.Status, error: str | None) -> None:
    assert publication.token
    recall([publication.token])
    publication.status, publication.error, publication.updated_at = status, error, database.now()
    publication.token = publication.lease_until = None
    publication.save()
    if error:
        logger.warning("The publication of `%s` ended as %s. %s", publication.workflow.slug, status, error)
