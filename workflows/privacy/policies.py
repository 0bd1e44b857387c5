"""Retention policies and legal holds."""

from uuid import UUID

from django.db import transaction

from workflows.access import audit
from workflows.db import database
from workflows.errors import Invalid, invalid
from workflows.language.problems import Problem, did_you_mean
from workflows.models import LegalHold, RetentionPolicy, Run, Workflow

MOST_DAYS = 36_500


def lock(tenant: str) -> None:
    """The lock that policy changes share with retention's batches, so nothing is deleted after its hold is placed."""
    database.lock_name(tenant, "retention")


@transaction.atomic
def set_policy(tenant: str, workflow: str | None, days: int | None, actor: str | None) -> tuple[RetentionPolicy, bool]:
    """Creates or replaces a policy. Returns it, and whether it is new."""
    lock(tenant)
    _require_workflow(tenant, workflow)
    audit.record(tenant, actor, "retention_policy.set", _scope(workflow), days=days)
    values = {"days": days, "updated_by": actor, "updated_at": database.now()}
    return RetentionPolicy.objects.update_or_create(tenant_id=tenant, workflow=workflow, defaults=values)


@transaction.atomic
def remove_policy(policy: RetentionPolicy, actor: str | None) -> None:
    lock(policy.tenant_id)
    policy.delete()
    audit.record(policy.tenant_id, actor, "retention_policy.removed", _scope(policy.workflow))


@transaction.atomic
def place_hold(
    tenant: str, actor: str | None, *, reason: str, run: UUID | None, workflow: str | None, business_key: str | None
) -> LegalHold:
    if bool(run) == bool(workflow or business_key):
        raise Invalid(Problem("invalid", "A hold names either a run, or else a workflow, a business key or both."))
    lock(tenant)
    _require_workflow(tenant, workflow)
    if run and not Run.objects.of(tenant).filter(id=run).exists():
        raise invalid("run", f"There is no run {run}.")
    hold = LegalHold.objects.create(
        tenant_id=tenant, run_id=run, workflow=workflow, business_key=business_key, reason=reason, created_by=actor
    )
    _record(hold, "placed", actor)
    return hold


@transaction.atomic
def release_hold(hold: LegalHold, actor: str | None) -> None:
    _record(hold, "released", actor)
    hold.delete()


def _record(hold: LegalHold, what: str, actor: str | None) -> None:
    named = {"run": hold.run_id and str(hold.run_id), "workflow": hold.workflow, "business_key": hold.business_key}
    data = {name: value for name, value in named.items() if value}
    audit.record(hold.tenant_id, actor, f"legal_hold.{what}", f"legal hold {hold.pk}", **data, reason=hold.reason)


def _require_workflow(tenant: str, workflow: str | None) -> None:
    """Refuses an unknown workflow. A deleted one is accepted, since its runs are still there."""
    known = Workflow.objects.of(tenant).values_list("slug", flat=True)
    if workflow is not None and not known.filter(slug=workflow).exists():
        raise invalid("workflow", f"There is no workflow `{workflow}`.{did_you_mean(workflow, known)}")


def _scope(workflow: str | None) -> str:
    return f"workflow {workflow}" if workflow else "all workflows"
