"""Signed events of 1 KB from 8 senders at once, while the workers start a run for each."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from connectors import connections
from connectors.models import Delivery, Subscription
from tests.bench.figures import Figure, publish
from tests.connectors.webhooks.helpers import github_headers
from tests.support.waiting import eventually
from workflows.models import Run

EVENTS, SENDERS, TARGET = 3_000, 8, 300
HEARD = """
id: heard
triggers: [{id: any, kind: event, connection: sender, input: {n: "${ event.payload.n }"}}]
steps: [{id: done, kind: end}]
"""


def measure(server):
    connections.create("default", "sender", "github", {}, {"signing_secret": "hush"}, None)
    subscription = eventually(Subscription.objects.filter(workflow=publish(HEARD)).first)
    bodies = [json.dumps({"n": n, "text": "x" * 1_000}).encode() for n in range(EVENTS)]
    requests = [(body, github_headers(body)) for body in bodies]

    def send(first):
        with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as client:
            for body, headers in requests[first::SENDERS]:
                client.request("POST", f"/hooks/{subscription.ref}", body, headers)
                reply = client.getresponse()
                text = reply.read()
                assert reply.status == 202, text

    began = time.monotonic()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, range(SENDERS)))
    took = time.monotonic() - began
    while Delivery.objects.filter(subscription=subscription, status="pending").exists():
        time.sleep(0.2)
    yield Figure("signed events stored and acknowledged", EVENTS / took, "a second")
    yield Figure(f"time for {TARGET} of them", took / EVENTS * TARGET, "s", at_most=1)
    yield Figure("events taken all the way to a completed run", EVENTS / (time.monotonic() - began), "a second")
    runs = Run.objects.filter(workflow="heard", status="completed").count()
    yield Figure("events lost, or run twice", abs(EVENTS - runs), "events", at_most=0)
