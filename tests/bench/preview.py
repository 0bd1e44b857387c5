"""Previewing a version on 1,000 completed runs of ten steps, of which one in ten would go another way at the end."""

import time

from tests.bench.figures import Figure, completed, publish
from workflows import sdk
from workflows.publishing import preview, versions

RUNS = 1_000
CALLS = "".join(
    f"""
  - id: call{number}
    kind: call
    tool: test.echo
    input: {{amount: "${{ input.amount }}", total: "${{ state.total }}"}}
    set: {{total: "${{ result.total + result.amount }}"}}
    next: {f"call{number + 1}" if number < 8 else "route"}"""
    for number in range(1, 9)
)
CLAIM = f"""
id: previewed
state: {{total: 0}}
steps:{CALLS}
  - {{id: route, kind: decision, next: [{{to: review, when: input.amount >= THRESHOLD}}, done]}}
  - {{id: review, kind: task, next: done}}
  - {{id: done, kind: end}}
"""


def measure(server):
    workflow = publish(CLAIM.replace("THRESHOLD", str(RUNS)))
    completed([sdk.start(workflow, {"amount": amount}).id for amount in range(RUNS)])
    saved = versions.save("default", CLAIM.replace("THRESHOLD", str(RUNS * 9 // 10)), None)
    began = time.perf_counter()
    found = preview.of(versions.find(saved.workflow, None), RUNS)
    took = time.perf_counter() - began
    assert (found.compared, len(found.changed)) == (RUNS, RUNS // 10)
    yield Figure("preview of 1,000 ten-step runs", took, "s", at_most=10)
