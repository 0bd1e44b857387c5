"""Each case at one size and at ten times that. Its time and its write-ahead log may grow at most 15 times."""

import os

from tests.bench.figures import Figure, completed, publish, span
from workflows import sdk
from workflows.db import database

MOST = 15
CARRY = """
id: carry
state: {document: "${ input.document }", n: 0}
output: {n: "${ state.n }"}
steps:
  - id: count
    kind: call
    tool: test.nothing
    set: {n: "${ state.n + 1 }"}
    next: [{to: count, when: state.n < input.steps}, done]
  - {id: done, kind: end}
"""


def measure(server):
    for what, case, size in CASES:
        case(size)  # warms the processes up
        (seconds, log), (more_seconds, more_log) = sorted(case(size) for _ in range(3))[1], case(size * 10)
        yield Figure(f"{what}, {size * 10:,}: time", more_seconds, "s")
        yield Figure(f"{what}, {size * 10:,}: log", more_log / 2**20, "MB")
        yield Figure(f"{what}, against {size:,}: time", more_seconds / seconds, "times", at_most=MOST)
        yield Figure(f"{what}, against {size:,}: log", more_log / log, "times", at_most=MOST)


def _log():
    return database.execute("SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")[0][0]


def _run(definition, **input):
    """The seconds and the bytes of log that one run takes."""
    workflow, before = publish(definition), _log()
    return span(completed([sdk.start(workflow, input).id])), _log() - before


def _state(steps):
    """The value grows with the steps, to 1 MB at 50. It is random, so that PostgreSQL cannot compress it."""
    return _run(CARRY, steps=steps, document=os.urandom(steps * 10_000).hex())


CASES = [
    ("steps that carry a large value", _state, 5),
]
