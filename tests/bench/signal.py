"""From calling `sdk.signal` to the next step's tool, in another process. An idle system, and 200 samples."""

import statistics
import time

from tests.bench.figures import Figure, completed, publish
from workflows import sdk

HEAR = """
id: hear
steps:
  - {id: hear, kind: signal, signal: go, next: act}
  - {id: act, kind: call, tool: test.time, set: {at: "${ result }"}}
"""


def measure(server):
    workflow = publish(HEAR)
    samples = [_latency(workflow) for _ in range(220)][20:]
    yield Figure("signal to the next step's code, median", statistics.median(samples), "ms")
    yield Figure("signal to the next step's code, 99th percentile", statistics.quantiles(samples, n=100)[-1], "ms")


def _latency(workflow):
    run = sdk.start(workflow, {})
    time.sleep(0.02)
    sent = time.time()
    sdk.signal(run.id, "go")
    time.sleep(0.03)
    (ended,) = completed([run.id])
    return (ended.snapshot.output["at"] - sent) * 1000
