"""Starts a command by forking. The child need not load the code again, which is most of its start-up time."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from typing import NoReturn

from django.conf import settings

from config import cli, parent_watch


def are_safe() -> bool:
    """Whether this process can fork. Threads would not survive it, nor would what a user's module has opened."""
    return sys.platform == "linux" and threading.active_count() == 1 and not settings.STEPWELL_MODULES


class Fork:
    """A `stepwell` command, with as much of `Popen` as the supervisor uses."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.returncode: int | None = None
        parent, (reading, writing) = os.getpid(), os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            _become(arguments, parent, reading)
        os.close(reading)
        self.stdin = os.fdopen(writing, "wb")

    def poll(self) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode

    def wait(self, timeout: float = float("inf")) -> None:
        give_up_at = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > give_up_at:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(0.02)

    def terminate(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def _send(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)


def _become(arguments: Sequence[str], parent: int, stdin: int) -> NoReturn:
    """Runs the command in the child, and exits. Returning into the parent's code would stop its database."""
    code = 1
    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        gc.freeze()  # so that no object of the parent's closes a descriptor whose number is in use again
        os.dup2(stdin, 0)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os.environ[parent_watch.SUPERVISOR], sys.argv = str(parent), ["stepwell", *arguments]
        cli.main()
        code = 0
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)
