"""The fields of a claimed wakeup that logs and traces read. The bus's `Claim` fits it, but is in a higher layer."""

from typing import Protocol
from uuid import UUID

from workflows.language.data import Json


class Work(Protocol):
    id: UUID
    kind: str
    tenant_id: str
    run_id: UUID | None
    number: int
    deliveries: int
    body: Json
