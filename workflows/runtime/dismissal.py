"""An operator takes skipped instants, or signals that expired unused, off the overview. The rows stay."""

from django.db import transaction
from django.db.models import QuerySet

from workflows.access import audit
from workflows.db import database
from workflows.errors import Refused
from workflows.models import Firing, Signal


@transaction.atomic
def one(row: Firing | Signal, actor: str, reason: str | None = None) -> None:
    """Dismisses a row. One that is dismissed already stays as it is."""
    own, kind = type(row).objects.of(row.tenant_id).filter(pk=str(row.pk)), row._meta.model_name
    if _dismiss(own, actor):
        audit.record(row.tenant_id, actor, f"{kind}.dismissed", f"{kind} {row.pk}", **audit.why(reason))
    elif not own.filter(dismissed_at__isnull=False).exists():
        why = "It has started a run." if isinstance(row, Firing) else "It has not expired unused."
        raise Refused("nothing_to_dismiss", why)


@transaction.atomic
def many(
    tenant: str, rows: QuerySet[Firing] | QuerySet[Signal], filters: dict[str, str], actor: str, reason: str | None
) -> int:
    """Dismisses the unresolved ones among the rows. `filters` tells the audit log how they were chosen."""
    kind = f"{rows.model._meta.model_name}s"
    if count := _dismiss(rows.filter(tenant_id=tenant), actor):
        audit.record(tenant, actor, f"{kind}.dismissed", kind, count=count, filters=filters, **audit.why(reason))
    return count


def _dismiss(rows: QuerySet[Firing] | QuerySet[Signal], actor: str) -> int:
    return rows.filter(rows.model.unresolved()).update(dismissed_at=database.now(), dismissed_by=actor)
