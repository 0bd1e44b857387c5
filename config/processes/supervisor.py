"""Runs `stepwell` commands as children, replaces those that die, and stops them all on SIGINT or SIGTERM."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from config import parent_watch
from config.processes import forks
from workflows.calls.isolation.stop_signals import STOP_SIGNALS, let_forks_stop

GRACE = 15  # seconds that a stopping process gives its calls or requests in flight
_TICK = 0.1
_RESTART_PAUSE = 1.0
_ROOT = str(Path(__file__).resolve().parents[2])
_MAIN = f"import sys; sys.path[:0] = {{{_ROOT!r}}} - set(sys.path); from config.cli import main; main()"

logger = logging.getLogger(__name__)


@dataclass
class _Child:
    arguments: Sequence[str]
    process: subprocess.Popen[bytes] | forks.Fork
    started: float


class Supervisor:
    """The parent of the commands that it starts. From its creation on, a stop signal only sets `stopping`."""

    def __init__(self) -> None:
        self.stopping = False
        self._children: list[_Child] = []
        let_forks_stop()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "stopping", True))

    def start(self, *arguments: str) -> None:
        """Starts a child, which loads its code and then waits until `wait_until` or `keep_alive` is called."""
        process = forks.Fork(arguments) if forks.are_safe() else _spawn(arguments, subprocess.PIPE)
        self._children.append(_Child(arguments, process, time.monotonic()))

    def wait_until(self, ready: Callable[[], bool]) -> str | None:
        """Gives the name of a child that exited first, if one did."""
        self._release()
        while not self.stopping and not ready():
            if dead := next((child for child in self._children if child.process.poll() is not None), None):
                return None if self.stopping else " ".join(dead.arguments)
            time.sleep(_TICK)
        return None

    def keep_alive(self, each_tick: Callable[[], None] = lambda: None) -> None:
        self._release()
        while not self.stopping:
            each_tick()
            for child in self._children:
                code = child.process.poll()
                if code is not None and not self.stopping and time.monotonic() > child.started + _RESTART_PAUSE:
                    logger.warning("`%s` exited with %d, and is being replaced.", " ".join(child.arguments), code)
                    child.process, child.started = _spawn(child.arguments, subprocess.DEVNULL), time.monotonic()
            time.sleep(_TICK)

    def stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        give_up_at = time.monotonic() + GRACE + 5
        for child in self._children:
            while child.process.poll() is None:
                if time.monotonic() > give_up_at:
                    child.process.kill()
                time.sleep(_TICK / 5)

    def _release(self) -> None:
        for child in self._children:
            if child.process.stdin:
                child.process.stdin.close()


def _spawn(arguments: Sequence[str], stdin: int) -> subprocess.Popen[bytes]:
    # With -P, a `config` or `workflows` in the current folder cannot stand in for ours.
    environment = os.environ | {parent_watch.SUPERVISOR: str(os.getpid())}
    return subprocess.Popen([sys.executable, "-P", "-c", _MAIN, *arguments], env=environment, stdin=stdin)
