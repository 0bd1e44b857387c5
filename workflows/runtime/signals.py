"""Signals: stored first and matched afterwards.

One that is sent to a run is matched under the run's lock. One that is sent by key is left to `matching`.
"""

from datetime import timedelta
from uuid import UUID

from django.db import transaction

from workflows import bus
from workflows.access import audit
from workflows.db import database
from workflows.engine import events
from workflows.errors import Refused, invalid
from workflows.language import data, fields
from workflows.language.data import Json
from workflows.models import Signal
from workflows.runtime import idempotency, store, unlocked
from workflows.runtime.ids import new_id, parse_run_id
from workflows.runtime.store import Cause
from workflows.runtime.transition import Transition, locked

DEFAULT_TTL = timedelta(days=7)


def send_to_run(
    tenant: str | None,
    run_id: str | UUID,
    name: str,
    payload: Json,
    actor: str | None = None,
    idempotency_key: str | None = None,
) -> UUID:
    """Python code in the same process may reach every tenant, and gives none."""
    run, name = parse_run_id(run_id), checked(name, payload)
    if tenant is None or not (idempotency_key or database.in_transaction()):
        tenant, stored, now = store.read(tenant, run)
        if stored and idempotency_key is None and not database.in_transaction():
            signal = new_id(now)
            proposed = Transition(stored, now, Cause(actor)).propose(events.SignalReceived(signal, name, payload))
            if proposed and unlocked.write(proposed[1]):
                return signal
    return _send_under_lock(tenant, run, name, payload, actor, idempotency_key)


def _send_under_lock(tenant: str, run: UUID, name: str, payload: Json, actor: str | None, key: str | None) -> UUID:
    def create() -> UUID:
        with locked(tenant, run, Cause(actor)) as t:
            signal = new_id(t.now)
            t.apply(events.SignalReceived(signal, name, payload))
        return signal

    return idempotency.once(tenant, f"signal {run}", key, [name, payload], create)[0]


def send_by_key(
    tenant: str,
    name: str,
    key: str,
    payload: Json,
    ttl: timedelta = DEFAULT_TTL,
    actor: str | None = None,
    idempotency_key: str | None = None,
) -> UUID:
    name = checked(name, payload)

    @transaction.atomic
    def create() -> UUID:
        now = database.now()
        signal = Signal.objects.create(
            id=new_id(now),
            tenant_id=tenant,
            name=name,
            key=key,
            payload=payload,
            sent_by=actor,
            created_at=now,
            expires_at=now + ttl,
        )
        bus.schedule(bus.Wakeup(kind="match_signal", tenant_id=tenant, subject=signal.id))
        return signal.id

    return idempotency.once(tenant, "signal", idempotency_key, [name, key, payload, ttl], create)[0]


@transaction.atomic
def renew(tenant: str, signal_id: UUID, actor: str, reason: str | None = None) -> None:
    """One that has expired unused waits again, for the default time."""
    now = database.now()
    expired = Signal.objects.of(tenant).filter(id=signal_id, run=None, expires_at__lte=now)
    if not expired.update(expires_at=now + DEFAULT_TTL, dismissed_at=None, dismissed_by=None):
        raise Refused("not_expired", "Only a signal that has expired unused can be renewed.")
    bus.schedule(bus.Wakeup(kind="match_signal", tenant_id=tenant, subject=signal_id))
    audit.record(tenant, actor, "signal.renewed", f"signal {signal_id}", **audit.why(reason))


def checked(name: str, payload: Json) -> str:
    data.check({"name": name, "payload": payload})
    data.check_size(payload, "The payload", ("payload",))
    try:
        return fields.to_name(name)
    except ValueError as error:
        raise invalid("name", str(error)) from None
