"""Queues a publication, which makes a workflow's triggers match its release. The caller holds the workflow's lock."""

from django.db.models import Prefetch, QuerySet

from workflows import bus
from workflows.db import database
from workflows.models import Publication, Workflow
from workflows.publishing import triggers

WAKEUP = "publication"


def add(workflow: Workflow, reason: Publication.Reason, actor: str | None = None) -> None:
    """Queues a publication, replacing one that is still pending."""
    wanted, unsettled = triggers.wanted(workflow.published), workflow.publications.filter(status__in=Publication.OPEN)
    has_work = bool(wanted) or workflow.triggers.exists() or unsettled.exists()
    superseded, _ = unsettled.filter(status=Publication.Status.PENDING).delete()
    workflow.publications.create(
        tenant_id=workflow.tenant_id,
        release=workflow.published,
        status=Publication.Status.PENDING if has_work else Publication.Status.COMPLETED,
        reason=reason,
        triggers=[{"id": slug, "status": "pending", "error": None} for slug in wanted],
        created_by=actor,
    )
    if not has_work:
        triggers.switch(workflow, workflow.published, database.now())
    elif not superseded:
        bus.schedule(wakeup(workflow))


def wakeup(workflow: Workflow) -> bus.Wakeup:
    return bus.Wakeup(kind=WAKEUP, tenant_id=workflow.tenant_id, number=workflow.pk)


def latest(workflow: Workflow) -> Publication | None:
    found = getattr(workflow, "latest_publications", None)
    return next(iter(_newest().filter(workflow=workflow)[:1] if found is None else found), None)


def with_latest(workflows: QuerySet[Workflow]) -> QuerySet[Workflow]:
    """Loads each workflow's latest publication with the list, so that `latest` needs no query per row."""
    return workflows.prefetch_related(Prefetch("publications", _newest()[:1], "latest_publications"))


def _newest() -> QuerySet[Publication]:
    return Publication.objects.select_related("release").order_by("-id")
