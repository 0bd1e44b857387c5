"""Deleting a workflow only hides it. Its versions stay, its open runs go on, and its id stays taken."""

from django.db import transaction

from workflows.access import audit
from workflows.db import database
from workflows.models import Workflow
from workflows.publishing import releases, versions


@transaction.atomic
def delete(tenant: str, slug: str, actor: str | None) -> None:
    workflow = releases.unpublish(tenant, slug, actor)
    workflow.deleted_at = database.now()
    workflow.save(update_fields=["deleted_at"])
    audit.record(tenant, actor, "workflow.deleted", f"workflow {slug}")


@transaction.atomic
def undelete(tenant: str, slug: str, actor: str | None) -> Workflow:
    """Restores a deleted workflow, unpublished."""
    if Workflow.objects.of(tenant).filter(slug=slug).exclude(deleted_at=None).update(deleted_at=None):
        audit.record(tenant, actor, "workflow.undeleted", f"workflow {slug}")
    return versions.lock(tenant, slug)
