"""Validating a definition of 2,000 steps in block-style YAML, in which no expression occurs twice."""

import time

from tests.bench.figures import Figure

STEP = """
  - id: step{n}
    kind: call
    tool: http.request
    input:
      url: https://example.com/${{ state.total + {n} }}
    set:
      total: ${{ result.body.total - {n} }}
    next:
      - to: done
        when: state.total > {n}
      - to: {following}
"""


def measure(server):
    steps = "".join(STEP.format(n=n, following=f"step{n + 1}" if n < 1998 else "done") for n in range(1999))
    began = time.perf_counter()
    verdict = server.api(
        "POST", "/validate", f"id: long\nstate:\n  total: 0\nsteps:{steps}  - id: done\n    kind: end\n"
    )
    seconds = time.perf_counter() - began
    assert verdict["valid"], verdict
    yield Figure("a definition of 2,000 steps, over REST", seconds * 1000, "ms", at_most=2000)
