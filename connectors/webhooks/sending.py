"""Sends an outbound delivery in a worker. One transaction takes a lane, and a second records the attempt."""

import random
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from connectors import throttle
from connectors.models import Delivery
from connectors.models.deliveries import failure
from connectors.webhooks import attempt, health, lanes, outbox
from workflows import bus
from workflows.bus.store import park, recall
from workflows.calls.connection_limits import Entry
from workflows.db import database

_HOUR = 3_600
DELAYS = (1, 4, 15, 60, 300, 900, 1_800, _HOUR, 2 * _HOUR, 4 * _HOUR, *[8 * _HOUR] * 12)  # over 4 days in all
_LONGEST_RETRY_AFTER = 72 * _HOUR
HOLD = 2 * attempt.TIMEOUT  # after this, a lane's worker counts as dead


def handle(claim: bus.Claim) -> None:
    connection = _own(claim).values_list("connection", flat=True).first()
    if connection is None:
        bus.finish(claim)
    elif throttle.enter(claim, connection) is Entry.HELD_UP:
        with transaction.atomic():
            if park(claim):
                throttle.queue(claim.tenant_id, connection, [claim.id])
    elif begun := _begin(claim, connection):
        result = attempt.make(*begun)
        with transaction.atomic():
            record(begun[0], result)
            bus.finish(claim)


def _own(claim: bus.Claim) -> QuerySet[Delivery]:
    return Delivery.objects.of(claim.tenant_id).filter(id=claim.about, wakeup=claim.id, status=Delivery.Status.PENDING)


@transaction.atomic
def _begin(claim: bus.Claim, connection: str) -> tuple[Delivery, datetime] | None:
    lanes.lock(claim.tenant_id, connection)
    own = _own(claim)
    if delivery := own.select_related("subscription").first():
        now = database.now()
        if delivery.subscription and delivery.subscription.deleted_at:
            delivery.settle(Delivery.Status.FAILED, now, outbox.ABANDONED)
            _release(delivery, now)
        elif delivery.subscription and not delivery.subscription.active:
            delivery.status, delivery.wakeup, delivery.next_attempt_at = Delivery.Status.HELD, None, None
            _release(delivery, now)
        elif lanes.are_full(delivery, now):
            own.update(wakeup=None, sending_until=None)
        else:
            own.update(sending_until=now + HOLD)
            return delivery, now
    bus.finish(claim)
    return None


def record(sent: Delivery, result: attempt.Result) -> Delivery:
    """Records an attempt in the caller's transaction. A replay made meanwhile decides what happens next."""
    lanes.lock(sent.tenant_id, sent.connection)
    delivery, now = Delivery.objects.of(sent.tenant_id).defer("payload").get(id=sent.id), database.now()
    error = failure(result.error.code, result.error.message) if result.error else None
    delivery.note_attempt(result.at, error, result.status)
    if delivery.wakeup != sent.wakeup:
        delivery.save()
        return delivery
    recall([sent.wakeup] if sent.wakeup else [])
    delivery.receipt = {"status": result.status, "body": result.body} if result.status else None
    if result.error and result.error.transient and delivery.failures < len(DELAYS):
        asked = min(result.error.retry_after or 0, _LONGEST_RETRY_AFTER)
        delay = max(asked, DELAYS[delivery.failures] * random.uniform(1, 1.1))
        bus.schedule(outbox.plan(delivery, now + timedelta(seconds=delay)))
        delivery.error, delivery.failures = error, delivery.failures + 1
    else:
        delivery.settle(Delivery.Status.FAILED if error else Delivery.Status.DELIVERED, now, error)
    _release(delivery, now)
    health.note(delivery, result, now)
    return delivery


def _release(delivery: Delivery, now: datetime) -> None:
    delivery.sending_until = None
    delivery.save()
    lanes.wake_next(delivery.tenant_id, delivery.connection, now)
