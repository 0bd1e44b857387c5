"""What PostgreSQL waits for while many workers run three steps, and how many commits that notify it can take."""

import re
import subprocess
import threading
from collections import Counter

from django.conf import settings

from tests.bench.figures import BINARIES, THREE_STEPS, Figure, publish, start_worker, three_step_rate
from workflows.db import database

WORKERS, CLIENTS = 4, 32
_ACTIVE = """
    SELECT coalesce(wait_event_type || ' ' || wait_event, 'the processor') FROM pg_stat_activity
    WHERE state = 'active' AND backend_type = 'client backend' AND pid <> pg_backend_pid()
"""
_INSERT = "INSERT INTO floor DEFAULT VALUES"


def measure(server):
    publish(THREE_STEPS)
    for _ in range(WORKERS - 1):
        start_worker(server.processes)
    three_step_rate(2_000)
    seen, done = Counter(), threading.Event()
    sampler = threading.Thread(target=_sample, args=(seen, done))
    sampler.start()
    yield Figure(f"three steps, with {WORKERS} workers", three_step_rate(5_000), "runs/s")
    done.set()
    sampler.join()
    for what, count in seen.most_common(6):
        yield Figure(f"active sessions that wait for {what}", 100 * count / seen.total(), "%")
    database.execute("CREATE TABLE floor (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY)")
    for what, script in (("plain", _INSERT), ("with NOTIFY", f"{_INSERT} RETURNING pg_notify('floor', '')")):
        yield Figure(f"pgbench, {CLIENTS} at once, one row to a commit, {what}", _commit_rate(script), "commits/s")


def _sample(seen, done):
    with database.connect("bench") as connection:
        while not done.wait(0.005):
            seen.update(what for (what,) in connection.execute(_ACTIVE))


def _commit_rate(script):
    where = ["-h", settings.DATABASES["default"]["HOST"], "-U", "stepwell", "-d", "stepwell"]
    command = [BINARIES / "pgbench", *where, "-n", "-M", "prepared", "-T", "3", "-c", str(CLIENTS), "-f", "-"]
    return float(re.search(r"tps = ([\d.]+)", subprocess.check_output(command, input=script, text=True))[1])
