"""Starts a command by forking. The child need not load the code again, which is most of its start-up time."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Sequence

from django.conf import settings

from config import cli, parent_watch
from config.processes.supervisor import Supervisor, spawn


def start(supervisor: Supervisor, *arguments: str) -> None:
    """Starts a child of the supervisor, which loads its code and then waits until the supervisor looks after it."""
    reading, writing = os.pipe()
    pid = _fork(arguments, reading) if _is_safe() else spawn(arguments, reading, {})
    os.close(reading)
    supervisor.adopt(arguments, pid, writing)


def _is_safe() -> bool:
    """Whether this process can fork. Threads would not survive it, nor would what a user's module has opened."""
    has_modules = any(name in sys.modules for name in settings.STEPWELL_MODULES)
    return sys.platform == "linux" and threading.active_count() == 1 and not has_modules


def _fork(arguments: Sequence[str], stdin: int) -> int:
    process = multiprocessing.get_context("fork").Process(target=_run, args=(arguments, os.getpid(), stdin))
    process.start()
    assert process.pid
    return process.pid


def _run(arguments: Sequence[str], parent: int, stdin: int) -> None:
    gc.freeze()  # so that no object of the parent's closes a descriptor whose number is in use again
    os.dup2(stdin, 0)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.environ[parent_watch.SUPERVISOR], sys.argv = str(parent), ["stepwell", *arguments]
    cli.main()
