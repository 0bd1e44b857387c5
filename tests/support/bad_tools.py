"""Python tools that misbehave, for real workers. Each says where it has got to with a file in the current folder."""

import logging
import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from django.db import transaction

from workflows.db import database
from workflows.sdk import PermanentError, tool

if Path("broken").exists():
    raise ImportError("The module was changed under the running worker.")

_kept = []
_threads = ThreadPoolExecutor(1)


def _announce(context, *pids):
    Path(f"{context.idempotency_key}.tmp").write_text(" ".join(map(str, (os.getpid(), *pids))))
    Path(f"{context.idempotency_key}.tmp").rename(f"{context.run_id}.{context.idempotency_key}.began")


def _until_released():
    while not Path("released").exists():
        time.sleep(0.02)


if Path("slow").exists():
    Path("importing").touch()
    _until_released()


@tool("bad.pid")
def pid(input, context):
    logging.getLogger(__name__).info("The tool speaks.")
    return os.getpid()


@tool("bad.wait")
def wait(input, context):
    _announce(context)
    _until_released()


@tool("bad.spin")
def spin(input, context):
    _announce(context, subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"]).pid)
    re.fullmatch("(a+)+b", "a" * 100)  # it never gives the interpreter up


@tool("bad.crash", action_class="irreversible")
def crash(input, context):
    os._exit(3)


@tool("bad.leak")
def leak(input, context):
    _kept.append(b"x" * (input["megabytes"] << 20))
    if input.get("stay"):
        _until_released()
    return os.getpid()


@tool("bad.patient")
def patient(input, context):
    _announce(context)
    while not context.cancelled:
        time.sleep(0.02)
    Path("noticed").touch()


@tool("bad.hold_database")
def hold_database(input, context):
    with transaction.atomic():
        limit = database.execute("SHOW idle_in_transaction_session_timeout")[0][0]
        _announce(context)
        _until_released()
    return limit


@tool("bad.tally")
def tally(input, context):
    counts = defaultdict(lambda: 0, apples=2)
    if input["refuse"]:
        raise PermanentError("too_few", "There are too few.", {"counts": counts})
    return counts


def _fork():
    child = multiprocessing.get_context("fork").Process(target=_until_released)
    child.start()
    return child


@tool("bad.terminate")
def terminate(input, context):
    child = _fork()
    child.terminate()
    child.join()
    return child.exitcode


@tool("bad.orphan")
def orphan(input, context):
    _announce(context, _fork().pid)
    while not Path("seen").exists():
        time.sleep(0.02)
    os._exit(3)


@tool("bad.query_in_thread")
def query_in_thread(input, context):
    return _threads.submit(database.execute, "SELECT pg_backend_pid()").result()[0][0]


@tool("bad.long_query")
def long_query(input, context):
    database.execute(input["query"])
