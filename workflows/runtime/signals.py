"""Signals: stored first and matched afterwards.

One that is sent to a run is matched under the run's lock. One that is sent by key is left to `matching`.
"""

from datetime import timedelta
from uuid import UUID

from django.db import transaction

from workflows import bus, database
from workflows.engine import events
from workflows.errors import NotFound, invalid
from workflows.language import data, fields
from workflows.language.data import Json
from workflows.models import Run, Signal
from workflows.runtime import idempotency
from workflows.runtime.ids import new_id, parse_run_id
from workflows.runtime.store import Cause
from workflows.runtime.transition import locked

DEFAULT_TTL = timedelta(days=7)


def tenant_of(run_id: str | UUID) -> str:
    """For Python code in the same process, which may reach every tenant."""
    tenant = Run.objects.filter(id=parse_run_id(run_id)).values_list("tenant", flat=True).first()
    if tenant is None:
        raise NotFound(f"There is no run {run_id}.")
    return tenant


def send_to_run(
    tenant: str,
    run_id: str | UUID,
    name: str,
    payload: Json,
    actor: str | None = None,
    idempotency_key: str | None = None,
) -> UUID:
    run, name = parse_run_id(run_id), _checked(name, payload)

    def create() -> UUID:
        with locked(tenant, run, Cause(actor)) as t:
            signal = new_id(t.now)
            t.apply(events.SignalReceived(signal, name, payload))
        return signal

    return idempotency.once(tenant, f"signal {run}", idempotency_key, [name, payload], create)[0]


def send_by_key(
    tenant: str,
    name: str,
    key: str,
    payload: Json,
    ttl: timedelta = DEFAULT_TTL,
    actor: str | None = None,
    idempotency_key: str | None = None,
) -> UUID:
    name = _checked(name, payload)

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


def _checked(name: str, payload: Json) -> str:
    data.check({"name": name, "payload": payload})
    data.check_size(payload, "The payload", ("payload",))
    try:
        return fields.to_name(name)
    except ValueError as error:
        raise invalid("name", str(error)) from None
