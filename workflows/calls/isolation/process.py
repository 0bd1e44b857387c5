"""The worker's handles on a tool process, and on the template that it is forked from."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from workflows import telemetry, tools
from workflows.calls.isolation.channel import IS_CANCELLED, Channel, Request
from workflows.engine.effects import Call
from workflows.engine.events import CallEnded
from workflows.language.data import Json

_LONGEST_START = 120  # seconds
_FRESH = 0.01  # seconds after its last answer, for which a process is not asked whether it lives
_CRASHED = "It exited or crashed."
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
    def __init__(self) -> None:
        self.idle_since = time.monotonic()
        self.memory = self.memory_at_start = 0  # bytes taken since the fork: when last measured, and by the imports
        self.killed: str | None = None  # why
        self._process: psutil.Process | None = None
        self._shared = 0
        self._lifeline, self._far_lifeline = socket.socketpair()
        link, self._far_link = socket.socketpair()
        self._channel = Channel(link)
        self._poll = select.poll()
        self._poll.register(link, select.POLLIN)

    def start(self, template: Template) -> None:
        """Returns when it has imported the users' modules, or raises one of `Channel.CLOSED`."""
        with self._far_link, self._far_lifeline:
            template.fork(self._far_link, self._far_lifeline)
        self._channel.socket.settimeout(_LONGEST_START)
        with suppress(psutil.Error):  # then the channel has closed too
            self._process = psutil.Process(self._channel.receive())
            self._shared = self._process.memory_info().rss
        self._channel.receive()
        self._channel.socket.settimeout(None)
        self.measure()
        self.memory_at_start = self.memory

    def attempt(self, tool: str, call: Call, input: Json, context: tools.Context) -> CallEnded:
        """As `tools.attempt`, in this process. At the attempt's timeout it is killed."""
        context.on_abort(lambda: self.kill("It was past its timeout."))
        told = (context.idempotency_key, context.attempt, context.run_id, context.tenant, context.connection)
        try:
            self._channel.send(Request(tool, call, input, told, telemetry.fields(), telemetry.carrier()))
            while (answer := self._channel.receive()) == IS_CANCELLED:
                self._channel.send(context.cancelled)
        except Exception as error:
            self.kill(_CRASHED if isinstance(error, Channel.CLOSED) else f"{type(error).__name__}.")
            message = f"The tool's process ended during the call. {self.killed}"
            failure = tools.ToolError("tool_error", message, transient=True, unknown=True)
            return tools.failed(tools.TOOLS[tool], call, failure)
        assert isinstance(answer, CallEnded)
        return answer

    def is_fit(self) -> bool:
        """Whether it can take an attempt. Between attempts there is nothing to read, unless it has died."""
        return not (self.killed or (time.monotonic() > self.idle_since + _FRESH and self._poll.poll(0)))

    def measure(self) -> None:
        if self._process:
            with suppress(psutil.Error):
                self.memory = self._process.memory_info().rss - self._shared
            if not self._process.is_running():  # a fork of the tool's may keep the channel open
                self.kill(_CRASHED)

    def kill(self, why: str) -> None:
        """Any thread may call it."""
        if not self.killed:
            self.killed = why
            with suppress(OSError):  # it has gone already
                self._channel.socket.shutdown(socket.SHUT_RDWR)
            # Its group may outlive it, but its id may also be another's by now.
            if self._process and (self._process.is_running() or not psutil.pid_exists(self._process.pid)):
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill("It was not needed.")
        self._channel.close()
        self._lifeline.close()
