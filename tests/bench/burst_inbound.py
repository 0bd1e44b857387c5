"""4,000 inbound events arrive at once, for runs with five keys."""

import json

from django.db import transaction

from connectors import connections
from connectors.models import Delivery, Subscription
from connectors.webhook_scheme import Event
from connectors.webhooks import intake, store
from tests.bench.bursts import Bystander, seconds_until, size
from tests.bench.figures import Figure, publish
from tests.support.waiting import eventually

ACCOUNT = """
id: account
triggers:
  - {id: paid, kind: event, connection: payer, input: {}, signal: {name: paid, key: "${ event.payload.key }"}}
steps: [{id: hear, kind: signal, signal: paid, next: hear}]
"""


def measure(server):
    connections.create("default", "payer", "github", {}, {"signing_secret": "hush"}, None)
    subscription = eventually(Subscription.objects.filter(workflow=publish(ACCOUNT)).first)
    bystander, count = Bystander(), size(4_000)
    events = [Event(type="paid", id=str(n), payload=json.dumps({"key": f"k{n % 5}"}).encode()) for n in range(count)]
    with transaction.atomic():
        intake.accept(intake.deliveries(store.find(subscription.ref), intake.Content(events)))
    deliveries = Delivery.objects.filter(subscription=subscription)
    with bystander.working():
        seconds = seconds_until(lambda: not deliveries.filter(status="pending").exists())
    yield Figure(f"events processed, until all {count:,} are", count / seconds, "a second")
    yield Figure("events that failed", deliveries.exclude(status="processed").count(), "events", at_most=0)
    yield from bystander.figures()
