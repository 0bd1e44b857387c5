"""What waiting runs cost a worker: its transactions, which a proxy counts, and its memory."""

import time
from dataclasses import replace

from tests.bench.contenders import Dbos, Stepwell
from tests.bench.figures import Figure, by_clients, megabytes
from tests.support.proxy import Proxy

WINDOW = 60
TOOLS_KEPT = 330  # seconds after the last Python call, by which its process and their template have ended


def measure(server):
    with Proxy() as ours, Proxy() as theirs:
        stepwell, dbos = Stepwell(server, ours), Dbos(server, theirs)
        for engine in (stepwell, dbos):
            engine.finish(by_clients(engine.start, ["three-steps"] * 200))
            _park(engine, 200)
        called_at = time.monotonic()
        time.sleep(12)  # the last leases end
        before = ours.transactions, theirs.transactions
        time.sleep(WINDOW)
        what = "worker's transactions, 200 runs waiting"
        yield Figure(f"{what}: Stepwell", ours.transactions - before[0], "a minute", at_most=6)
        yield Figure(f"{what}: DBOS", theirs.transactions - before[1], "a minute")
        yield Figure("worker's memory, a minute after Python calls: Stepwell", megabytes(stepwell.worker), "MB")
        yield from _memory(dbos, 5_000)
        dbos.worker.popen.kill()
        time.sleep(max(0, called_at + TOOLS_KEPT - time.monotonic()))
        first, *_, last = figures = list(_memory(stepwell, 5_000, 100_000))
        yield from (replace(figure, at_most=180) for figure in figures)
        yield Figure("growth of Stepwell's", (last.value / first.value - 1) * 100, "%", at_most=5)
        apart = sum((size := each.memory_info()).rss - size.shared for each in stepwell.worker.family())
        yield Figure("Stepwell's, without files, and with shared pages counted in each process", apart / 2**20, "MB")
        stepwell.worker.stop()


def _memory(engine, *totals):
    waiting = 200
    for total in (waiting, *totals):
        _park(engine, total - waiting)
        waiting = total
        yield Figure(f"worker's memory, {total:,} runs waiting: {engine.name}", megabytes(engine.worker), "MB")


def _park(engine, count):
    engine.until_waiting(by_clients(engine.start, ["hear"] * count))
