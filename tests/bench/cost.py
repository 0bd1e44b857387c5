"""What one three-step run takes of each resource, over 5,000 of them."""

import time
from contextlib import suppress

import psutil

from tests.bench.figures import THREE_STEPS, Figure, publish, three_step_rate
from workflows.db import database

COUNT = 5_000
_AT_MOST = {"write-ahead log": 8}
_USED = """
    SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, (pg_current_wal_lsn() - '0/0')::bigint,
           pg_database_size(current_database())
"""


def measure(server):
    publish(THREE_STEPS)
    three_step_rate(200)
    postgres = psutil.Process(database.execute("SELECT pg_backend_pid()")[0][0]).parent()
    before = _used(server, postgres)
    three_step_rate(COUNT)
    for (what, unit), used in _used(server, postgres).items():
        yield Figure(f"for each run: {what}", (used - before[what, unit]) / COUNT, unit, _AT_MOST.get(what))


def _used(server, postgres):
    ((commits, log, stored),) = database.execute(_USED)
    return {
        ("the clients' processor time", "ms"): time.process_time() * 1000,
        ("the worker's", "ms"): _milliseconds(server.worker.family()),
        ("PostgreSQL's", "ms"): _milliseconds([postgres, *postgres.children()]),
        ("transactions that write", "commits"): commits,
        ("write-ahead log", "KB"): log / 1024,
        ("tables and indexes", "KB"): stored / 1024,
    }


def _milliseconds(processes):
    """With that of their children who have ended."""
    seconds = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds * 1000
