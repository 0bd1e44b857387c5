"""1,000 runs of three no-op Python steps, started by eight threads. The median of three rounds."""

import statistics
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from tests.bench.figures import Figure, completed, publish, span
from workflows import sdk

THREE_STEPS = """
id: three-steps
steps:
  - {id: one, kind: call, tool: test.nothing, next: two}
  - {id: two, kind: call, tool: test.nothing, next: three}
  - {id: three, kind: call, tool: test.nothing}
"""


def measure(server):
    workflow = publish(THREE_STEPS)
    _rate(workflow, 100)
    yield Figure(
        "three-step runs, first start to last completion",
        statistics.median(_rate(workflow, 1000) for _ in range(3)),
        "runs/s",
    )


def _rate(workflow, count):
    def start(_):
        try:
            return sdk.start(workflow, {}).id
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as clients:
        started = list(clients.map(start, range(count)))
    return count / span(completed(started, pause=0.5))
