"""Ten minutes of three-step runs, 1,000 at a time and as fast as they go. The last minutes against the first."""

import statistics
import time

from tests.bench.figures import THREE_STEPS, Figure, megabytes, publish, three_step_rate
from workflows.db import database

MINUTES = 10


def measure(server):
    publish(THREE_STEPS)
    minutes = [_one_minute(server) for _ in range(MINUTES)]
    rates, memory, table = zip(*minutes, strict=True)
    for what, samples, unit, target in (
        ("rate", rates, "runs/s", {"at_least": 0.8}),
        ("worker's memory", memory, "MB", {"at_most": 1.05}),
        ("wakeup table and indexes", table, "MB", {"at_most": 1.5}),
    ):
        early, late = statistics.mean(samples[1:4]), statistics.mean(samples[-3:])
        yield Figure(f"{what}, minutes 2 to 4", early, unit)
        yield Figure(f"{what}, the last three minutes", late, unit)
        yield Figure(f"{what}, the last against the first", late / early, "times", **target)


def _one_minute(server):
    rates, end = [], time.monotonic() + 60
    while time.monotonic() < end:
        rates.append(three_step_rate())
    ((size,),) = database.execute("SELECT pg_total_relation_size('workflows_wakeup')")
    return statistics.mean(rates), megabytes(server.worker), size / 2**20
