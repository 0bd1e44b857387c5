"""A tree of 2,500 runs is terminated."""

import time

from tests.bench.bursts import Bystander, seconds_until, size
from tests.bench.figures import Figure, publish
from workflows import sdk
from workflows.models import BusCounter, Run, Wakeup

WIDTH = 50
LEAF = "id: leaf\nsteps: [{id: hear, kind: signal, signal: go, timeout: 1d}]"
FAN = """
id: %s
steps:
  - id: all
    kind: subworkflow
    workflow: %s
    each: {items: "${ input.items }", concurrency: 50}
    input: {items: "${ item }"}
"""


def measure(server):
    bystander, branches = Bystander(), size(WIDTH)
    workflow = publish(FAN % ("root", publish(FAN % ("branch", publish(LEAF)))))
    root, count = sdk.start(workflow, {"items": [[0] * (WIDTH - 1)] * branches}).id, 1 + branches * WIDTH
    tree = Run.objects.filter(workflow__in=["root", "branch", "leaf"])
    seconds_until(lambda: tree.filter(status="waiting").count() == count)
    with bystander.working():
        began = time.monotonic()
        server.api("POST", f"/runs/{root}/terminate", {})
        seconds = time.monotonic() - began
        assert tree.filter(status="terminated").count() == count
        left = Wakeup.objects.filter(run_id__in=tree.values("id")).count()
    stale = sum(BusCounter.objects.filter(name="stale").values_list("value", flat=True))
    yield Figure(f"the request that terminates {count:,} runs", seconds, "s", at_most=8)
    yield Figure("wakeups that it leaves", left + stale, "wakeups", at_most=0)
    yield from bystander.figures()
