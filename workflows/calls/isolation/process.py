"""The worker's handles on a tool process, and on the template that it is forked from."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import psutil

from workflows.calls.isolation.channel import IS_CANCELLED, Answer, Request, from_process, line
from workflows.engine.events import CallEnded

CLOSED = (EOFError, OSError)  # what talking to a process raises once it has gone
TIMED_OUT = "It was past its timeout."
_CRASHED = "It exited or crashed."
_QUICK, _LONGEST_START = 0.001, 120  # seconds
_TEMPLATE = """
import gc, socket, sys
sys.path[:] = sys.argv[2:]
gc.set_threshold(50_000)
import django, django.conf
django.conf.settings.INSTALLED_APPS.remove("config")  # the app that loads the users' modules
django.setup()
from workflows.calls.isolation import host
host.serve_forks(socket.socket(fileno=int(sys.argv[1])))
"""


class Template:
    def __init__(self) -> None:
        self._seats = tempfile.TemporaryFile()  # noqa: SIM115
        self._running: tuple[socket.socket, subprocess.Popen[bytes]] | None = None

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def fork(self, link: socket.socket, lifeline: socket.socket) -> None:
        """Asks for a tool process that has these two sockets. It starts the template first, if none is running."""
        if self._running and self._running[1].poll() is not None:
            self.stop()
        door, _ = self._running = self._running or _start_template()
        socket.send_fds(door, [b"."], [link.fileno(), lifeline.fileno(), self._seats.fileno()])

    def stop(self) -> None:
        if self._running:
            (door, process), self._running = self._running, None
            door.close()
            process.kill()
            process.wait()


def _start_template() -> tuple[socket.socket, subprocess.Popen[bytes]]:
    door, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-c", _TEMPLATE, str(theirs.fileno()), *sys.path]
        return door, subprocess.Popen(
            command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, start_new_session=True
        )


class ToolProcess:
    """It belongs to the event loop that starts it."""

    def __init__(self) -> None:
        self.idle_since = time.monotonic()
        self.memory = self.memory_at_start = 0  # bytes taken since the fork: when last measured, and by the imports
        self.killed: str | None = None  # why
        self.quick_at = 0.0  # when it last answered, if the tool then took next to no time
        self._process: psutil.Process | None = None
        self._shared = 0
        self._lifeline, self._far_lifeline = socket.socketpair()
        self._link, self._far_link = socket.socketpair()

    @property
    def is_alive(self) -> bool:
        return not (self.killed or self._reader.at_eof())

    async def start(self, template: Template) -> None:
        """Returns when it has imported the users' modules, or raises one of `CLOSED`."""
        self._reader, self._writer = await asyncio.open_unix_connection(sock=self._link, limit=sys.maxsize)
        with self._far_link, self._far_lifeline:
            template.fork(self._far_link, self._far_lifeline)
        async with asyncio.timeout(_LONGEST_START):
            with suppress(psutil.Error):  # then the link has closed too
                self._process = psutil.Process(await self._receive())
                self._shared = self._process.memory_info().rss
            self._writer.write(line(True))  # now it may import
            await self._receive()
        self.measure()
        self.memory_at_start = self.memory

    async def attempt(
        self, request: Request, seconds: float, is_cancelled: Callable[[], Awaitable[bool]]
    ) -> CallEnded | None:
        """Gives None if the process has ended instead, and `killed` then says why."""
        deadline = asyncio.get_running_loop().call_later(seconds, self.kill, TIMED_OUT)
        try:
            self._writer.write(line(request))
            while (answer := await self._receive()) == IS_CANCELLED:
                self._writer.write(line(await is_cancelled()))
            assert isinstance(answer, Answer)
        except Exception as error:
            self.kill(_CRASHED if isinstance(error, CLOSED) else f"{type(error).__name__}.")
            return None
        finally:
            deadline.cancel()
        self.quick_at = time.monotonic() if answer.seconds < _QUICK else 0.0
        return answer.ended

    async def _receive(self) -> Any:
        return from_process(await self._reader.readuntil())

    def measure(self) -> None:
        if self._process:
            try:
                self.memory = self._process.memory_info().rss - self._shared
            except psutil.Error:  # a fork of the tool's may keep the link open
                self.kill(_CRASHED)

    def kill(self, why: str) -> None:
        if not self.killed:
            self.killed = why
            self._writer.transport.abort()
            # Its group may outlive it, but its id may also be another's by now.
            if self._process and (self._process.is_running() or not psutil.pid_exists(self._process.pid)):
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill("It was not needed.")
        self._lifeline.close()
