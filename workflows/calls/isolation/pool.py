"""A worker's tool processes: it starts them while attempts wait, and ends those that are idle or too large."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from django.conf import settings

from workflows.bus.leases import leases
from workflows.bus.ticker import Ticker
from workflows.calls.isolation.channel import Channel
from workflows.calls.isolation.process import Template, ToolProcess

_PATIENCE = 0.02  # seconds that an attempt waits for a busy process, before another is started
_WATCH, _IDLE_WATCH = 0.2, 2  # seconds between looks at their memory
_KEPT, _LAST_KEPT = 10, 600  # seconds for which an idle process is kept, and the last one

logger = logging.getLogger(__name__)


class Unbegun(Exception):
    """The attempt waited for a process, and should no longer begin."""


class Pool:
    def __init__(self) -> None:
        self._template = Template()
        self._limit: int = settings.STEPWELL_MAX_TOOL_MEMORY_BYTES
        self._used_at = 0.0
        self._lock = threading.Lock()
        self._all: set[ToolProcess] = set()
        self._idle: list[ToolProcess] = []  # the latest last, so that a surplus grows old
        self._waiting: deque[tuple[float, SimpleQueue[ToolProcess | None]]] = deque()
        self._starter, self._watcher = Ticker("tool starter", self._grow), Ticker("tool watcher", self._watch)

    @contextmanager
    def lend(self) -> Iterator[ToolProcess | None]:
        """Waits for a process. Gives None if one could not be started. Raises `Unbegun` if the worker drains."""
        while (process := self._take()) and not process.is_fit():
            self._end(process)
        if process is None:
            yield None
            return
        self._watcher.wake_by(time.monotonic() + _WATCH)
        try:
            yield process
        finally:
            if process.killed or self._has_leaked(process):
                self._end(process)
            else:
                self._offer(process)

    def _has_leaked(self, process: ToolProcess) -> bool:
        """Whether it has kept so much that the next call would have less than half of the limit."""
        return process.memory - process.memory_at_start > (self._limit - process.memory_at_start) / 2

    def _take(self) -> ToolProcess | None:
        with self._lock:
            if self._idle:
                return self._idle.pop()
            given: SimpleQueue[ToolProcess | None] = SimpleQueue()
            self._waiting.append(place := (now := time.monotonic(), given))
            self._starter.wake_by(now + _PATIENCE)
        while True:
            with suppress(Empty):
                return given.get(timeout=_WATCH)
            with self._lock:
                if leases.draining and place in self._waiting:
                    self._waiting.remove(place)
                    raise Unbegun

    def _offer(self, process: ToolProcess) -> None:
        process.idle_since = self._used_at = time.monotonic()
        with self._lock:
            if self._waiting:
                self._waiting.popleft()[1].put(process)
            else:
                self._idle.append(process)

    def _end(self, process: ToolProcess) -> None:
        process.close()
        with self._lock:
            self._all.remove(process)
        self._starter.wake_by(0)

    def _grow(self, now: float) -> None:
        """Starts one process at a time, so that modules which are slow to import cannot swamp the machine."""
        with self._lock:
            unused = not (self._all or self._waiting) and now > self._used_at + _LAST_KEPT
            due = self._waiting[0][0] + _PATIENCE if self._waiting else now + _LAST_KEPT
            if due <= now and sum(process.memory for process in self._all) > self._limit:
                due = now + _WATCH
        if unused:
            self._template.stop()
        elif due <= now:
            self._start(now)
        self._starter.wake_by(due)

    def _start(self, now: float) -> None:
        process = ToolProcess()
        try:
            process.start(self._template)
        except Channel.CLOSED as error:
            logger.error("A tool process did not start: %r", error)
            process.close()
            with self._lock:
                if self._waiting:
                    self._waiting.popleft()[1].put(None)
        else:
            with self._lock:
                self._all.add(process)
            self._offer(process)
            self._watcher.wake_by(now + _IDLE_WATCH)

    def _watch(self, now: float) -> None:
        with self._lock:
            everyone = list(self._all)
        for process in everyone:
            process.measure()
            if process.memory > self._limit:
                process.kill(f"It took more than {self._limit:,} bytes (STEPWELL_MAX_TOOL_MEMORY_BYTES).")
        with self._lock:
            busy = len(self._idle) < len(self._all)
            unwanted = [process for process in self._idle if self._has_leaked(process) or self._is_spare(process, now)]
            self._idle = [process for process in self._idle if process not in unwanted]
        for process in unwanted:
            self._end(process)
        if everyone:
            self._watcher.wake_by(now + (_WATCH if busy else _IDLE_WATCH))

    def _is_spare(self, process: ToolProcess, now: float) -> bool:
        return now - process.idle_since > (_LAST_KEPT if process is self._idle[-1] else _KEPT)
