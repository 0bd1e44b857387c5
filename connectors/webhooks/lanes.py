"""Limits a connection's deliveries in flight (its lanes), so that a hanging receiver cannot occupy all workers.

The others wait as rows without a wakeup. A delivery that ends wakes the oldest of them. Both happen under the
connection's lock, so none is forgotten. `set_surplus_aside` and `handover` say why they can do without it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction

from connectors.models import Delivery
from connectors.webhooks import attempt, outbox
from workflows import bus
from workflows.bus import store
from workflows.db import database, idle_timeout

LANES = 8
TENANT_LANES = 32  # past this, each of a tenant's connections has one lane
HOLD = 2 * attempt.TIMEOUT  # after this, a lane's worker counts as dead

WAITING = """connectors_delivery
    WHERE tenant_id = %(tenant)s AND connection = %(connection)s
      AND direction = 'outbound' AND status = 'pending' AND wakeup IS NULL
"""
_SENDING = """connectors_delivery
    WHERE tenant_id = %(tenant)s AND connection = %(connection)s AND sending_until > (SELECT stepwell_now())
"""
_IN_FLIGHT = """
    SELECT count(*) FILTER (WHERE connection = %(connection)s), count(*) FROM connectors_delivery
    WHERE tenant_id = %(tenant)s AND sending_until > %(now)s AND id <> %(id)s
"""
_WAKE = f"""
    UPDATE connectors_delivery SET wakeup = gen_random_uuid(), next_attempt_at = %(now)s
    WHERE id = ANY(ARRAY(SELECT id FROM {WAITING} ORDER BY id LIMIT %(lanes)s FOR NO KEY UPDATE))
    RETURNING id, wakeup
"""
_OLDEST = f"SELECT id FROM {WAITING} ORDER BY id LIMIT 1"
_COUNT = f"SELECT count(*) FROM {_SENDING}"
_PIN_ONE = f"SELECT true FROM {_SENDING} LIMIT 1 FOR SHARE SKIP LOCKED"
_LOCK_UNSENT = """
    SELECT wakeup FROM connectors_delivery
    WHERE id = ANY(%(ids)s) AND tenant_id = %(tenant)s AND sending_until IS NULL FOR NO KEY UPDATE SKIP LOCKED
"""
_SET_ASIDE = "UPDATE connectors_delivery SET wakeup = NULL WHERE id = ANY(%(ids)s) AND tenant_id = %(tenant)s"


def lock(tenant: str, connection: str) -> None:
    """Takes the connection's lock, which is needed before changing any of its outbound deliveries."""
    database.lock_name(tenant, "lanes", connection)


@contextmanager
def locked(tenant: str, connection: str) -> Iterator[None]:
    """Opens a transaction with the connection's lock. A worker's threads wait for it in line."""
    with idle_timeout.in_line((tenant, "lanes", connection)), transaction.atomic():
        lock(tenant, connection)
        yield


def are_full(delivery: Delivery, now: datetime) -> bool:
    asked = {"tenant": delivery.tenant_id, "connection": delivery.connection, "id": delivery.id, "now": now}
    ((own, tenants),) = database.execute(_IN_FLIGHT, asked)
    return bool(own >= (LANES if tenants < TENANT_LANES else 1))


def have_backlog(tenant: str, connection: str) -> bool:
    return bool(database.execute(_OLDEST, {"tenant": tenant, "connection": connection}))


def wake_next(tenant: str, connection: str, now: datetime, lanes: int = 1) -> None:
    if woken := database.execute(_WAKE, {"tenant": tenant, "connection": connection, "now": now, "lanes": lanes}):
        bus.schedule(*(outbox.wakeup_for(tenant, connection, delivery, wakeup, now) for delivery, wakeup in woken))


def set_surplus_aside(tenant: str, connection: str, claims: list[bus.Claim]) -> list[bus.Claim]:
    """Lets the deliveries wait that no lane is free for, and returns the other claims. It waits for no lock.

    They are not forgotten, because a delivery ends after this commits: one that is being sent, or one that is left.
    This locks the row of the first kind, or the claim of the second.
    """
    asked = {"tenant": tenant, "connection": connection}
    free = max(LANES - database.execute(_COUNT, asked)[0][0], 0)
    if len(claims) <= free:
        return claims
    with transaction.atomic():
        kept = free if free or database.execute(_PIN_ONE, asked) else 1
        if kept and not store.pin(claims[0]):
            return claims
        surplus = claims[kept:]
        unsent = database.execute(_LOCK_UNSENT, {"tenant": tenant, "ids": [claim.about for claim in surplus]})
        deleted = store.delete_all([claim for claim in surplus if (claim.id,) in unsent])
        ids = [claim.about for claim in surplus if claim.id in deleted]
        database.execute(_SET_ASIDE, {"tenant": tenant, "ids": ids})
    return [claim for claim in claims if claim.id not in deleted]
