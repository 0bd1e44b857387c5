"""`Idempotency-Key`: the same key and request give the first answer again. A refused request does not use up its key.

A start, a signal or a restart stores what it made, and its key is the tenant's. Any other request, and any form, stores
its reply, and its key is the member's.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from workflows.db import database
from workflows.errors import Refused, invalid
from workflows.language import data
from workflows.language.data import Json, JsonObject
from workflows.models import IdempotencyKey, Member

_LONGEST = 256


def once(tenant: str, operation: str, key: str | None, request: Json, create: Callable[[], UUID]) -> tuple[UUID, bool]:
    """What the request made, and whether it made it just now."""
    if key is None:
        return create(), True
    with _held(tenant, operation, _checked(key), [hashlib.sha256(_text(request)).hexdigest()]) as row:
        if row.subject:
            return row.subject, False
        row.subject = create()
        return row.subject, True


@contextmanager
def reply(member: Member, address: str, key: str, request: Json) -> Iterator[IdempotencyKey]:
    """A row with the earlier `reply`. If it has none, the block acts and sets one, and both commit together.

    The block also sets `subject` to a run whose data the reply holds, so that the reply is deleted with that run.
    """
    operation = hashlib.sha256(_text([member.pk, address])).hexdigest()
    keys = (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)  # a plain digest would give away a weak password
    digests = [salted_hmac("stepwell.request", _text(request), each, algorithm="sha256").hexdigest() for each in keys]
    with _held(member.tenant_id, operation, _checked(key), digests) as row:
        yield row


def fields(request: Any, *, always: int) -> JsonObject:
    """A dataclass, as `once` takes it. Fields after the first few count only when set, so adding one keeps old keys."""
    values = vars(request)
    unset = {
        field.name
        for field in dataclasses.fields(request)[always:]
        if values[field.name] == (field.default_factory() if callable(field.default_factory) else field.default)
    }
    return {name: value for name, value in values.items() if name not in unset}


@contextmanager
def _held(tenant: str, operation: str, key: str, digests: Sequence[str]) -> Iterator[IdempotencyKey]:
    """A request with the same key waits here until this one has committed."""
    with transaction.atomic():
        database.lock_name(tenant, "idempotency", operation, key)
        known = IdempotencyKey.objects.of(tenant).filter(operation=operation, key=key).first()
        if known and known.request_digest not in digests:
            message = f"The idempotency key `{key}` was already used for a different request."
            raise Refused("idempotency_conflict", message)
        row = known or IdempotencyKey(tenant_id=tenant, operation=operation, key=key, request_digest=digests[0])
        yield row
        if not known and (row.subject or row.reply):
            row.save()


def _checked(key: str) -> str:
    if not 0 < len(key) <= _LONGEST or data.scalar_fault(key):
        raise invalid("Idempotency-Key", f"An idempotency key is text of 1 to {_LONGEST} characters.")
    return key


def _text(request: Json) -> bytes:
    return json.dumps(request, sort_keys=True, default=str).encode()
