"""Which files belong to which runs."""

from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import Q, QuerySet

from workflows.models import File, FileLink, Signal


def add(
    files: Iterable[File],
    by: str | None,
    *,
    run: UUID | None = None,
    signal: UUID | None = None,
    task: UUID | None = None,
) -> None:
    """Gives files to a run or a signal. The caller has checked that `by` may read them."""
    new = [
        FileLink(tenant_id=file.tenant_id, file=file, run_id=run, signal_id=signal, task=task, added_by=by)
        for file in files
    ]
    FileLink.objects.bulk_create(new, ignore_conflicts=True)


def live(tenant: str) -> QuerySet[FileLink]:
    return FileLink.objects.of(tenant).filter(removed_at=None)


def of_runs(tenant: str, runs: Collection[UUID]) -> QuerySet[FileLink]:
    """The links of these runs and of the signals that they took. A file may have several."""
    return live(tenant).filter(owned_by(tenant, runs))


def owned_by(tenant: str, runs: Collection[UUID]) -> Q:
    # As a list, because the planner would answer an OR with a subquery by reading every link.
    taken = Signal.objects.of(tenant).filter(run__in=runs, key__isnull=False).values_list("id", flat=True)
    return Q(run__in=runs) | Q(signal__in=list(taken))


def shared_with(tenant: str, run: UUID, files: Collection[UUID]) -> set[UUID]:
    """Those of the files that the run may use."""
    own = live(tenant).filter(Q(run=run) | Q(signal__run=run), file__in=files, task_only=False)
    return set(own.values_list("file", flat=True))
