"""Waiting for other threads and processes. Time itself is never waited for: tests move the clock."""

import threading
import time
from concurrent.futures import Future
from contextlib import closing

from django.db import connection

from workflows.db import database


def eventually(probe, seconds=60):
    """The probe's first true value. The limit only keeps a broken test from hanging."""
    give_up_at = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < give_up_at, "it never came true"
        time.sleep(0.02)
    return value


def in_thread(function, *arguments):
    """Runs it on a database connection of its own."""
    future = Future()

    def run():
        with closing(connection):
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def until_blocked(count=1):
    """Returns once this many connections wait for a lock."""
    eventually(lambda: database.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0] >= count)
