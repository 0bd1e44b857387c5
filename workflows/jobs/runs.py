"""Running a job for one tenant."""

import logging
from collections import Counter
from contextlib import closing

from django.db import connection, transaction

from workflows import bus
from workflows.access import audit
from workflows.db import database
from workflows.errors import invalid
from workflows.jobs import catalog
from workflows.models import JobRun, Tenant, Wakeup

WAKEUP = "job"

logger = logging.getLogger(__name__)


@transaction.atomic
def start(tenant: str, job: catalog.Job, actor: str | None, *, dry_run: bool = False) -> tuple[JobRun, bool]:
    """Starts the job unless it is already running. Returns its run, and whether that is new."""
    if dry_run and not job.has_dry_run:
        raise invalid("dry_run", f"The job `{job.id}` has no dry run.")
    run, created = JobRun.objects.get_or_create(
        tenant_id=tenant, job=job.id, dry_run=dry_run, status="running", defaults={"created_by": actor}
    )
    if not Wakeup.objects.of(tenant).filter(queue=bus.CALLS, subject=run.id).exists():
        _wake(run)
    if created and actor:
        audit.record(tenant, actor, "job.started", f"job {job.id}", dry_run=dry_run)
    return run, created


def start_for_all_tenants(job: catalog.Job) -> None:
    with closing(connection):  # back to the pool
        for tenant in Tenant.objects.values_list("id", flat=True):
            start(tenant, job, None)


def _wake(run: JobRun) -> None:
    """Schedules the next batch on the calls queue, because a slow batch must not delay timers."""
    bus.schedule(bus.Wakeup(kind=WAKEUP, tenant_id=run.tenant_id, queue=bus.CALLS, subject=run.id))


@transaction.atomic
def run_batch(claim: bus.Claim) -> None:
    assert claim.subject
    run = JobRun.objects.of(claim.tenant_id).select_for_update().filter(id=claim.subject, status="running").first()
    if run:
        _advance(run)
        run.save()
    bus.finish(claim)


def _advance(run: JobRun) -> None:
    try:
        with transaction.atomic():
            progress = catalog.find(run.job).run_once(run)
    except database.UNAVAILABLE:
        raise
    except Exception as error:
        logger.exception("The job `%s` failed for tenant `%s`.", run.job, run.tenant_id)
        run.status, run.ended_at = "failed", database.now()
        run.error = f"Stepwell failed with {type(error).__name__}. The cause is in the worker's log."
        return
    run.counts, run.cursor = dict(Counter(run.counts) + progress.counts), progress.cursor
    if run.cursor:
        _wake(run)
    else:
        _forget_idle_runs(run)
        run.status, run.ended_at = "completed", database.now()


def _forget_idle_runs(run: JobRun) -> None:
    """Deletes earlier scheduled runs that did nothing, so that they do not crowd the list."""
    earlier = JobRun.objects.of(run.tenant_id).filter(job=run.job, status="completed", created_by=None)
    earlier.filter(pk__in=[pk for pk, counts in earlier.values_list("pk", "counts") if not counts]).delete()
