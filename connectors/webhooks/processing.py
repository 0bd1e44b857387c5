"""A worker's part of an inbound delivery. What the trigger does, and the delivery's fate, commit together."""

import logging

from django.db import transaction
from django.db.models import QuerySet

from connectors.models import Delivery
from connectors.models.deliveries import failure
from connectors.webhooks import intake, triggers
from workflows import bus, database
from workflows.errors import Invalid, Refused
from workflows.language import data
from workflows.language.expressions import ExpressionError

logger = logging.getLogger(__name__)


@bus.handles(intake.WAKEUP)
def _handle(claim: bus.Claim) -> None:
    """Signals keep the order of their events: a worker first deals with those that came in before its own."""
    pending = Delivery.objects.of(claim.tenant_id).filter(status=Delivery.Status.PENDING)
    own = pending.filter(id=claim.about)
    subscription, action = own.values_list("subscription", "subscription__action").first() or (None, "start")
    due = own if action == "start" else pending.filter(subscription=subscription, id__lte=claim.about)
    while not _process_oldest(due, claim):
        pass


@transaction.atomic
def _process_oldest(due: QuerySet[Delivery], claim: bus.Claim) -> bool:
    """Tells whether the wakeup is finished. It waits for a worker that holds an older one."""
    delivery = due.select_for_update(of=["self"]).select_related("subscription").order_by("id").first()
    if delivery:
        _process(delivery)
    if finished := delivery is None or delivery.id == claim.about:
        bus.finish(claim)
    return finished


def _process(delivery: Delivery) -> None:
    now = database.now()
    try:
        with transaction.atomic():
            delivery.settle(_fire(delivery), now)
    except (ExpressionError, Invalid, Refused) as error:
        unnamed = "expression_error" if isinstance(error, ExpressionError) else "invalid_input"
        code = error.code if isinstance(error, Refused) else unnamed
        delivery.settle(Delivery.Status.FAILED, now, failure(code, str(error)))
    except database.UNAVAILABLE:
        raise
    except Exception as error:  # if it stayed pending, it would hold up every later signal of its trigger
        logger.exception("The delivery %s could not be processed.", delivery.id)
        why = f"Processing it raised {type(error).__name__}. See the worker's log, and replay it."
        delivery.settle(Delivery.Status.FAILED, now, failure("internal_error", why))
    delivery.note_attempt(now, delivery.error)
    delivery.save(update_fields=["status", "settled_at", "error", "attempts", "attempt_log", "receipt", "run_id"])


def _fire(delivery: Delivery) -> Delivery.Status:
    try:
        payload = data.parse(bytes(delivery.payload))
    except Invalid as misfit:
        raise Refused("invalid_payload", str(misfit)) from None
    outcome = triggers.fire(delivery, payload)
    delivery.run_id, delivery.receipt = outcome.run or delivery.run_id, outcome.receipt
    return Delivery.Status.FILTERED if "filtered_by" in outcome.receipt else Delivery.Status.PROCESSED
