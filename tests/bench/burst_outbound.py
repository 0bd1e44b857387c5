"""3,000 runs complete at once, with two subscriptions. One receiver takes 2 s to answer."""

import time

from connectors import connections
from connectors.webhooks import subscriptions
from tests.bench.bursts import Bystander, seconds_until, size, start_at_once
from tests.bench.figures import Figure, publish
from tests.connectors.webhooks.helpers import QUICK, WHSEC
from tests.support.service import Answer, Service


def measure(server):
    count = size(3_000)
    with Service() as healthy, Service() as slow:
        slow.answer("/", *[Answer(wire=_answer_slowly)] * 2 * count)
        for name, receiver in (("healthy", healthy), ("slow", slow)):
            connections.create("default", name, "webhook", {"url": receiver.url}, {"signing_secret": WHSEC}, None)
            subscriptions.create("default", name, ["run.completed"], None)
        bystander = Bystander()
        start_at_once(publish(QUICK), count)
        with bystander.working():
            first = seconds_until(lambda: healthy.received)
            rest = seconds_until(lambda: sum(b'"quick"' in each.body for each in healthy.received) >= count)
    yield Figure("until the healthy receiver has its first event", first, "s", at_most=1)
    yield Figure(f"its events, until it has all {count:,}", count / (first + rest), "a second", at_least=100)
    yield from bystander.figures()


def _answer_slowly(wire):
    time.sleep(2)
    wire.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
