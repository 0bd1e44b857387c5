"""1,000 calls that each take 200 ms, on one node with its default connections."""

import time
from itertools import accumulate

from tests.bench.figures import Figure, by_clients, completed, publish, span
from workflows import sdk
from workflows.db import database

SLOW = 'id: slow\nsteps: [{id: wait, kind: call, tool: test.slow, set: {times: "${ result }"}}]'
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"


def measure(server):
    workflow = publish(SLOW)
    started = by_clients(lambda _: sdk.start(workflow, {}).id, range(1000))
    time.sleep(0.1)
    connections = database.execute(CONNECTIONS)[0][0]
    runs = completed(started, pause=0.2)
    changes = sorted(change for run in runs for change in zip(run.snapshot.output["times"], (1, -1), strict=True))
    yield Figure("first start to last completion", span(runs), "s")
    yield Figure("most calls in flight", max(accumulate(by for _, by in changes)), "calls", at_least=100)
    yield Figure("connections meanwhile, the clients' included", connections, "connections", at_most=40)
