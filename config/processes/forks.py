"""Starts a command by forking. The child need not load the code again, which is most of its start-up time."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Sequence

from django.conf import settings

from config import cli, parent_watch


def are_safe() -> bool:
    """Whether this process can fork. Threads would not survive it, nor would what a user's module has opened."""
    return sys.platform == "linux" and threading.active_count() == 1 and not settings.STEPWELL_MODULES


class Fork:
    """A `stepwell` command, with as much of `Popen` as the supervisor uses."""

    def __init__(self, arguments: Sequence[str]) -> None:
        reading, writing = os.pipe()
        self._process = multiprocessing.get_context("fork").Process(target=_run, args=(arguments, os.getpid(), reading))
        self._process.start()
        os.close(reading)
        self.stdin, self.terminate, self.kill = os.fdopen(writing, "wb"), self._process.terminate, self._process.kill

    def poll(self) -> int | None:
        return self._process.exitcode


def _run(arguments: Sequence[str], parent: int, stdin: int) -> None:
    gc.freeze()  # so that no object of the parent's closes a descriptor whose number is in use again
    os.dup2(stdin, 0)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.environ[parent_watch.SUPERVISOR], sys.argv = str(parent), ["stepwell", *arguments]
    cli.main()
