"""`each` over 1,000 and 10,000 no-op calls, and how long a three-step run takes beside the long one."""

import time

from tests.bench.figures import THREE_STEPS, Figure, completed, publish, span
from workflows import sdk
from workflows.models import Run

LINES = """
id: lines
steps:
  - id: price
    kind: call
    tool: test.echo
    each: {items: "${ input.lines }"}
    input: {n: "${ item.n }"}
    set: {total: "${ sum(result.map(r, r.n)) }"}
"""


def measure(server):
    workflow, bystander = publish(LINES), publish(THREE_STEPS)
    seconds, beside = {}, []
    for count in (100, 1_000, 10_000):
        run = sdk.start(workflow, {"lines": [{"n": n, "sku": f"SKU-{n}"} for n in range(count)]})
        while Run.objects.filter(id=run.id, status="running").exists():
            beside.append(span(completed([sdk.start(bystander, {}).id])))
            time.sleep(0.5)
        (ended,) = completed([run.id])
        assert ended.snapshot.output == {"total": sum(range(count))}
        seconds[count] = span([ended])
    yield Figure("1,000 items", seconds[1_000], "s")
    yield Figure("10,000 items", seconds[10_000], "s")
    yield Figure("10,000 items against 1,000", seconds[10_000] / seconds[1_000], "times", at_most=15)
    yield Figure("the slowest three-step run beside them", max(beside) * 1000, "ms", at_most=1000)
