"""The Celery tasks that beat sends. Each starts its job for every tenant."""

from contextlib import closing

from celery import shared_task
from django.core.management import call_command
from django.db import connection

from workflows.jobs import catalog, runs
from workflows.models import Tenant


@shared_task(name=catalog.RETENTION.task)  # type: ignore[untyped-decorator]
def retention() -> None:
    _start_everywhere(catalog.RETENTION)


@shared_task(name=catalog.CLEAN_UP.task)  # type: ignore[untyped-decorator]
def clean_up() -> None:
    with closing(connection):
        call_command("clearsessions")
    _start_everywhere(catalog.CLEAN_UP)


@shared_task(name=catalog.RECONCILE.task)  # type: ignore[untyped-decorator]
def reconcile() -> None:
    _start_everywhere(catalog.RECONCILE)


def _start_everywhere(job: catalog.Job) -> None:
    with closing(connection):  # back to the pool
        for tenant in Tenant.objects.values_list("id", flat=True):
            runs.start(tenant, job, None)
