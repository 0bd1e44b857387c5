"""The audit log: who changed what, written in the change's own transaction."""

from workflows.language.data import Json
from workflows.models import AuditEntry


def record(tenant: str, actor: str | None, action: str, target: str, /, **data: Json) -> None:
    AuditEntry.objects.create(tenant_id=tenant, actor=actor, action=action, target=target, data=data)
