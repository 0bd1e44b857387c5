"""Limits a connection's deliveries in flight (its lanes), so that a hanging receiver cannot occupy all workers.

The others wait as rows without a wakeup. A delivery that ends wakes the oldest of them. Both happen under the
connection's lock, so none is forgotten.
"""

from datetime import datetime

from connectors.models import Delivery, Direction
from connectors.webhooks import outbox
from workflows import bus
from workflows.db import database

LANES = 8
TENANT_LANES = 32  # past this, each of a tenant's connections has one lane


def lock(tenant: str, connection: str) -> None:
    """Takes the connection's lock, which is needed before changing any of its outbound deliveries."""
    database.lock_name(tenant, "lanes", connection)


def are_full(delivery: Delivery, now: datetime) -> bool:
    sending = Delivery.objects.of(delivery.tenant_id).filter(sending_until__gt=now).exclude(id=delivery.id)
    connections = list(sending.values_list("connection", flat=True))
    return connections.count(delivery.connection) >= (LANES if len(connections) < TENANT_LANES else 1)


def wake_next(tenant: str, connection: str, now: datetime, lanes: int = 1) -> None:
    own = Delivery.objects.of(tenant).filter(connection=connection, direction=Direction.OUTBOUND)
    for following in own.filter(status=Delivery.Status.PENDING, wakeup=None).defer("payload").order_by("id")[:lanes]:
        bus.schedule(outbox.plan(following, now))
        following.save()
