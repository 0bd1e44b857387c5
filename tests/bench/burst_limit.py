"""3,000 runs call one connection at once, which allows 10 calls a second."""

import time

from connectors import connections
from tests.bench.bursts import Bystander, size, start_at_once
from tests.bench.figures import Figure, publish
from tests.support.service import Service

RATE, SECONDS = 10, 10
PAY = "id: pay\nsteps: [{id: pay, kind: call, tool: http.request, connection: bank, input: {path: /pay}}]"


def measure(server):
    with Service() as bank:
        connections.create("default", "bank", "http", {"base_url": bank.url}, {}, None, rate_limit={"per_second": RATE})
        bystander = Bystander()
        start_at_once(publish(PAY), size(3_000))
        with bystander.working():
            time.sleep(1)
            first = len(bank.received)
            time.sleep(SECONDS - 1)
            made = len(bank.received)
    yield Figure("calls in the first second", first, "calls", at_least=RATE)
    yield Figure(f"calls in {SECONDS} s", made, "calls", at_least=0.95 * RATE * SECONDS, at_most=RATE * (SECONDS + 1))
    yield from bystander.figures()
