"""The audit log: who changed what, written in the change's own transaction. The database refuses to change an entry."""

from contextvars import ContextVar
from dataclasses import dataclass

from workflows.db import prepared
from workflows.language.data import Json
from workflows.models import AuditEntry


@dataclass
class Origin:
    """Where the request that is being served comes from."""

    address: str | None = None
    token: str | None = None  # its id


origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


def record(tenant: str, actor: str | None, action: str, target: str, /, **data: Json) -> None:
    """Adds an entry. `target` is a kind and an id, like `run 0191...`, by which a case's export finds it."""
    source = origin.get() or Origin()
    entry = AuditEntry(tenant_id=tenant, actor=actor, action=action, target=target, data=data)
    entry.address, entry.token = source.address, source.token
    prepared.insert(entry)


def why(reason: str | None) -> dict[str, Json]:
    """The keyword arguments for `record` that hold an optional reason."""
    return {"reason": reason} if reason else {}
