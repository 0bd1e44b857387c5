"""Stepwell against DBOS and Absurd on one PostgreSQL, in three interleaved rounds. It reports the medians."""

import statistics
import time

from tests.bench.contenders import Absurd, Dbos, Stepwell
from tests.bench.figures import Figure, by_clients, p99

ROUNDS = 3


def three_steps(engine, count=1000):
    return _rate(engine.finish(by_clients(engine.start, ["three-steps"] * count)))


def signalled(engine, count=1000):
    runs = by_clients(engine.start, ["hear"] * count)
    by_clients(engine.signal, runs)
    return _rate(engine.finish(runs))


def signal_latency(engine, count=100):
    runs, sent = by_clients(engine.start, ["hear"] * count), {}
    engine.until_waiting(runs)
    for run in runs:
        time.sleep(0.05)
        sent[run] = time.time()
        engine.signal(run)
    return statistics.median(run.output["at"] - sent[run.id] for run in engine.finish(runs)) * 1000


def timer_lateness(engine, count=200):
    runs = by_clients(engine.start, ["nap"] * count)
    time.sleep(3)
    ended, due = engine.finish(runs), engine.due(runs)
    return p99([run.output["at"] - due[run.id] for run in ended]) * 1000


WORKLOADS = (
    (three_steps, "1,000 runs of three steps", "runs/s", {Dbos: {"at_least": 3}, Absurd: {"at_least": 1.25}}),
    (signalled, "1,000 runs: start, wait, signal, finish", "runs/s", {Dbos: {"at_least": 2}}),
    (signal_latency, "signal to the next step's code, median", "ms", {Dbos: {"at_most": 0.6}}),
    (timer_lateness, "lateness of 200 timers, 99th percentile", "ms", {Dbos: {"at_most": 0.5}}),
)


def measure(server):
    started = {kind: kind(server) for kind in (Stepwell, Dbos, Absurd)}
    for workload, what, unit, targets in WORKLOADS:
        engines = [started[kind] for kind in (Stepwell, *targets)]
        for engine in engines:
            workload(engine, 20)  # to warm up
        rounds = [[workload(engine) for engine in engines] for _ in range(ROUNDS)]
        ours, *others = medians = [statistics.median(samples) for samples in zip(*rounds, strict=True)]
        for engine, median, samples in zip(engines, medians, zip(*rounds, strict=True), strict=True):
            yield Figure(f"{what}: {engine.name} ({min(samples):.1f} to {max(samples):.1f})", median, unit)
        for (kind, target), theirs in zip(targets.items(), others, strict=True):
            yield Figure(f"{what}: Stepwell / {kind.name}", ours / theirs, "times", **target)


def _rate(runs):
    return len(runs) / (max(run.ended for run in runs) - min(run.created for run in runs))
