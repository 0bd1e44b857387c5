"""One tenant's 100,000 timers fall due at one instant, each before a call. Another tenant starts runs meanwhile."""

import statistics
import time
from datetime import timedelta

from tests.bench.figures import Figure, by_clients, completed, publish
from workflows import sdk
from workflows.db import database
from workflows.models import Run, Wakeup

COUNT = 100_000
ALARM = """
id: alarm
steps:
  - {id: nap, kind: timer, until: "${ input.at }", next: act}
  - {id: act, kind: call, tool: test.nothing}
"""
CALL = 'id: call\nsteps: [{id: act, kind: call, tool: test.time, set: {at: "${ result }"}}]'
NAP = """
id: nap
steps:
  - {id: nap, kind: timer, duration: 100ms, next: act}
  - {id: act, kind: call, tool: test.time, set: {at: "${ result }"}}
"""


def measure(server):
    server.api("POST", "/tenants", {"id": "other", "admin": "other-admin"})
    alarm, call, nap = publish(ALARM), publish(CALL, "other"), publish(NAP, "other")
    due = database.now() + timedelta(seconds=_seconds_to_start(alarm))
    by_clients(lambda _: sdk.start(alarm, {"at": due.isoformat()}), range(COUNT))
    left = (due - database.now()).total_seconds()
    assert left > 0, "the timers fell due before all were set"
    time.sleep(left)
    calls, naps = [], []
    while Wakeup.objects.of("default").filter(due_at__lt=due + timedelta(hours=12)).exclude(run_id=None).exists():
        calls.append(_delay(call))
        naps.append(_delay(nap) - 100)
        time.sleep(0.5)
    flood = Run.objects.filter(workflow=alarm, status="completed")
    assert flood.count() == COUNT
    yield Figure(
        "from that instant to the last completion", (flood.latest("ended_at").ended_at - due).total_seconds(), "s"
    )
    yield Figure("the other tenant's start to its call, median", statistics.median(calls), "ms")
    yield Figure(f"the other tenant's start to its call, worst of {len(calls)}", max(calls), "ms", at_most=1000)
    yield Figure("lateness of the other tenant's timers, worst", max(naps), "ms", at_most=1000)


def _seconds_to_start(alarm, sample=2_000):
    began, far = time.monotonic(), (database.now() + timedelta(days=1)).isoformat()
    by_clients(lambda _: sdk.start(alarm, {"at": far}), range(sample))
    return (time.monotonic() - began) / sample * COUNT * 1.3


def _delay(workflow):
    began = time.time()
    (run,) = completed([sdk.start(workflow, {}, tenant="other").id])
    return (run.snapshot.output["at"] - began) * 1000
