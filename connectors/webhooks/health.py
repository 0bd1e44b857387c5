"""How an outbound subscription's receiver is doing, and telling the operators when it is gone or stays down."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db import connection as pooled
from django.urls import reverse

from connectors.models import Delivery, Subscription
from connectors.webhooks.attempt import Result
from workflows import bus
from workflows.access import audit
from workflows.db import database
from workflows.models import Access, Member

_ALERT_AFTER = timedelta(hours=1)
MAIL_WAKEUP = "receiver_mail"
CLEAR_FAILURES = "error = NULL, failing_since = NULL, operators_told = false"
_HEALTHY = f"""
    UPDATE connectors_subscription SET last_delivery_at = %(now)s, {CLEAR_FAILURES}
    WHERE id = %(id)s AND tenant_id = %(tenant)s AND active
"""

logger = logging.getLogger(__name__)


def note(delivery: Delivery, result: Result, now: datetime) -> None:
    if result.error is None:
        database.execute(_HEALTHY, {"tenant": delivery.tenant_id, "id": delivery.subscription_id, "now": now})
        return
    own = Subscription.objects.of(delivery.tenant_id).filter(id=delivery.subscription_id or 0, active=True)
    if subscription := own.select_for_update(no_key=True).first():
        subscription.error, subscription.failing_since = result.error.message, subscription.failing_since or now
        if result.status == 410:
            subscription.active, subscription.uses = False, None
            _alert(subscription, "subscription.disabled")
        elif now - subscription.failing_since >= _ALERT_AFTER and not subscription.operators_told:
            _alert(subscription, "subscription.failing")
        subscription.save()


def _alert(subscription: Subscription, what: str) -> None:
    tenant, subscription.operators_told = subscription.tenant_id, True
    audit.record(tenant, None, what, f"subscription {subscription.id}", error=subscription.error)
    logger.warning("%s, in tenant `%s`. %s", _headline(subscription), tenant, subscription.error)
    if settings.EMAIL_HOST:
        members = Member.objects.of(tenant).filter(active=True).exclude(user__email="")
        for reader in (member.id for member in members if member.may(Access.OPERATOR)):
            body = {"subscription": subscription.id, "member": reader}
            bus.schedule(bus.Wakeup(kind=MAIL_WAKEUP, queue=bus.CALLS, tenant_id=tenant, body=body))


def _headline(subscription: Subscription) -> str:
    state = "have been failing for an hour" if subscription.active else "are disabled"
    return f"Webhooks to `{subscription.connection}` {state}"


def mail_member(claim: bus.Claim) -> None:
    subscription = Subscription.objects.of(claim.tenant_id).get(id=claim.body["subscription"])
    readers = list(
        Member.objects.of(claim.tenant_id).filter(id=claim.body["member"]).values_list("user__email", flat=True)
    )
    pooled.close()  # back to the pool, while the mail server takes its time
    if subscription.error:
        page = settings.STEPWELL_PUBLIC_URL + reverse("admin:connectors_subscription_change", args=[subscription.id])
        text = f"{subscription.error}\n\nNo event is lost. The subscription's page says how to send them:\n{page}\n"
        send_mail(_headline(subscription), text, None, readers)
    bus.finish(claim)
