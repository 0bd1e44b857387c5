"""Runs `stepwell` commands as children, replaces those that die, and stops them all on SIGINT or SIGTERM.

It imports next to nothing, so that a process which only supervises can be small.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from config import parent_watch
from workflows.calls.isolation.stop_signals import STOP_SIGNALS, let_forks_stop

GRACE = 15  # seconds that a stopping process gives its calls or requests in flight
_TICK = 0.1
_RESTART_PAUSE = 1.0
_ROOT = str(Path(__file__).resolve().parents[2])


class _Child:
    def __init__(self, arguments: Sequence[str], pid: int) -> None:
        self.arguments, self.pid, self.started = arguments, pid, time.monotonic()
        self._code: int | None = None

    def poll(self) -> int | None:
        """Its exit code, once it has ended."""
        if self._code is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # `multiprocessing` reaps its children whenever it starts another
                pid, status = self.pid, 1 << 8
            self._code = os.waitstatus_to_exitcode(status) if pid else None
        return self._code

    def send(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Supervisor:
    """The parent of the commands that it adopts. From its creation on, a stop signal only sets `stopping`."""

    def __init__(self) -> None:
        self.stopping = self._is_interruptible = False
        self._children: list[_Child] = []
        self._gates: list[int] = []
        let_forks_stop()
        for number in STOP_SIGNALS:
            signal.signal(number, self._note_signal)

    def _note_signal(self, *_: object) -> None:
        self.stopping = True
        if self._is_interruptible:
            self._is_interruptible = False
            raise SystemExit(0)

    def interruptibly(self, work: Callable[[], None]) -> None:
        """Does work that may take long, and that a stop signal should end at once."""
        self._is_interruptible = True
        try:
            work()
        finally:
            self._is_interruptible = False

    def adopt(self, arguments: Sequence[str], pid: int, *gates: int) -> None:
        """Takes over a child process. It may wait at a gate, a pipe that gets a byte once the supervisor is ready."""
        self._children.append(_Child(arguments, pid))
        self._gates += gates

    def wait_until(self, ready: Callable[[], bool]) -> str | None:
        """Gives the name of a child that exited first, if one did."""
        self._release()
        while not self.stopping and not ready():
            if dead := next((child for child in self._children if child.poll() is not None), None):
                return None if self.stopping else " ".join(dead.arguments)
            time.sleep(_TICK)
        return None

    def keep_alive(self, each_tick: Callable[[], None] = lambda: None) -> None:
        self._release()
        while not self.stopping:
            each_tick()
            for place, child in enumerate(self._children):
                code = child.poll()
                if code is not None and not self.stopping and time.monotonic() > child.started + _RESTART_PAUSE:
                    with Path(os.devnull).open() as nothing:
                        pid = spawn(child.arguments, nothing.fileno(), {parent_watch.REPLACES: str(code)})
                    self._children[place] = _Child(child.arguments, pid)
            time.sleep(_TICK)

    def keep_alive_lightly(self) -> None:
        """Goes on supervising in a new Python that takes this one's place, which frees all the code that it loaded."""
        self._release()
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        if not self.stopping:
            children = json.dumps([(child.arguments, child.pid) for child in self._children])
            os.execv(sys.executable, _python("config.processes.supervisor", [*sys.argv[1:], children]))

    def stop(self) -> None:
        for child in self._children:
            child.send(signal.SIGTERM)
        give_up_at = time.monotonic() + GRACE + 5
        for child in self._children:
            while child.poll() is None:
                if time.monotonic() > give_up_at:
                    child.send(signal.SIGKILL)
                time.sleep(_TICK / 5)

    def _release(self) -> None:
        while self._gates:
            gate = self._gates.pop()
            with suppress(BrokenPipeError):
                os.write(gate, b".")  # closing would not do, because a module's fork may hold the pipe too
            os.close(gate)


def spawn(arguments: Sequence[str], stdin: int, variables: Mapping[str, str]) -> int:
    environment = {**os.environ, **variables, parent_watch.SUPERVISOR: str(os.getpid())}
    actions = [(os.POSIX_SPAWN_DUP2, stdin, 0)]
    return os.posix_spawn(sys.executable, _python("config.cli", arguments), environment, file_actions=actions)


def _python(module: str, arguments: Sequence[str]) -> list[str]:
    """The command that runs a module's `main`. With -P, a `config` in the current folder cannot stand in for ours."""
    code = f"import sys; sys.path[:0] = {{{_ROOT!r}}} - set(sys.path); from {module} import main; main()"
    return [sys.executable, "-P", "-c", code, *arguments]


def main() -> None:
    supervisor = Supervisor()
    for arguments, pid in json.loads(sys.argv[-1]):
        supervisor.adopt(arguments, pid)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    try:
        supervisor.keep_alive()
    finally:
        supervisor.stop()
