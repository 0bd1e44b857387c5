"""`webhook.send`. The step makes the first attempt itself, so that a refusal can take its failure edge."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from django.db import transaction
from pydantic import Field

from connectors import calling
from connectors.connections import Opened
from connectors.http import requests
from connectors.models import Delivery
from connectors.registry import Shape
from connectors.webhooks import attempt, lanes, outbox, sending
from workflows import bus
from workflows.db import database
from workflows.language.data import JsonObject
from workflows.tools import Context, Repetition


class _Input(Shape):
    type: Annotated[str, Field(min_length=1, max_length=256)]
    data: Any = {}


def _send(wanted: _Input, receiver: Opened[Any, Any], context: Context) -> JsonObject:
    delivery, now = _write(receiver.row.name, wanted, context)
    context.sent = True  # the delivery is stored, and goes out whatever becomes of this attempt
    if now:
        result = attempt.make(delivery, now, context)
        with transaction.atomic():
            delivery = sending.record(delivery, result)
        if result.error and not result.error.transient:
            raise result.error
    return {"delivery": str(delivery.id), "status": str(delivery.status)}


@transaction.atomic
def _write(connection: str, wanted: _Input, context: Context) -> tuple[Delivery, datetime | None]:
    """Stores the delivery, which all attempts of a step run share. Also returns the time, if it is to be sent now."""
    lanes.lock(context.tenant, connection)
    now, message = database.now(), f"msg_{context.idempotency_key.replace('-', '')}"
    delivery = outbox.blank(context.tenant, connection, None, UUID(context.run_id), now)
    outbox.fill(delivery, wanted.type, wanted.data, message)
    earlier = Delivery.objects.of(context.tenant).filter(connector=outbox.CONNECTOR, dedup_key=delivery.dedup_key)
    if known := earlier.first():
        if known.status != Delivery.Status.FAILED:
            return known, None
        delivery, known.connection, known.failures = known, connection, 0
        outbox.fill(delivery, wanted.type, wanted.data, message)
    delivery.sending_until = now + sending.HOLD  # even if the lanes are full: the step has a worker's slot already
    bus.schedule(outbox.plan(delivery, delivery.sending_until))  # it takes over if this worker dies
    delivery.save()
    return delivery, now


SEND = calling.tool(
    outbox.CONNECTOR, _Input, _send, error_details=requests.ERROR_DETAILS, repetition=Repetition(harmless=True)
)
