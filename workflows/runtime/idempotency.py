"""`Idempotency-Key`: the same key and request give the first answer again."""

import hashlib
import json
from collections.abc import Callable
from uuid import UUID

from django.db import transaction

from workflows import database
from workflows.errors import Refused, invalid
from workflows.language import data
from workflows.language.data import Json
from workflows.models import IdempotencyKey

_LONGEST = 256


def once(tenant: str, operation: str, key: str | None, request: Json, create: Callable[[], UUID]) -> tuple[UUID, bool]:
    """What the request made, and whether it made it just now. A request that was refused does not use up its key."""
    if key is None:
        return create(), True
    if not 0 < len(key) <= _LONGEST or data.scalar_fault(key):
        raise invalid("Idempotency-Key", f"An idempotency key is text of 1 to {_LONGEST} characters.")
    digest = hashlib.sha256(json.dumps(request, sort_keys=True, default=str).encode()).hexdigest()
    with transaction.atomic():
        database.lock_name(tenant, "idempotency", operation, key)
        known = IdempotencyKey.objects.of(tenant).filter(operation=operation, key=key).first()
        if known is None:
            subject = create()
            IdempotencyKey.objects.create(
                tenant_id=tenant, operation=operation, key=key, request_digest=digest, subject=subject
            )
            return subject, True
    if known.request_digest != digest:
        raise Refused("idempotency_conflict", f"The idempotency key `{key}` was already used for a different request.")
    return known.subject, False
