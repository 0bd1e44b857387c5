"""Enforces attempts' deadlines. It has its own thread, so a lease renewal that hangs delays no deadline."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from workflows.bus.ticker import Ticker

_GRACE = 2.5  # seconds past its deadline, after which work counts as overdue


@dataclass(eq=False)
class Deadline:
    at: float
    action: Callable[[], None]
    thread: threading.Thread | None = None  # runs the action, once the deadline has passed


class Deadlines:
    def __init__(self) -> None:
        self.on_overdue: Callable[[int], None] = lambda count: None
        self._pending: set[Deadline] = set()
        self._lock = threading.Lock()
        self._ticker = Ticker("deadlines", self.enforce)

    @contextmanager
    def within(self, seconds: float, action: Callable[[], None]) -> Iterator[Deadline]:
        """Runs the action in another thread if the block outlasts the time. The block then waits for it to end."""
        deadline = Deadline(time.monotonic() + seconds, action)
        with self._lock:
            self._ticker.wake_by(deadline.at)
            self._pending.add(deadline)
        try:
            yield deadline
        finally:
            with self._lock:
                self._pending.remove(deadline)
            if deadline.thread:
                deadline.thread.join()

    def enforce(self, now: float) -> None:
        with self._lock:
            overdue = sum(deadline.at < now - _GRACE for deadline in self._pending)
        if overdue:  # first, because such tools may be why no thread can be started
            self.on_overdue(overdue)
        with self._lock:
            for deadline in self._pending:
                if deadline.thread is None and deadline.at <= now:
                    thread = threading.Thread(target=deadline.action, name="deadline", daemon=True)
                    thread.start()
                    deadline.thread = thread
                self._ticker.wake_by(now + _GRACE if deadline.thread else deadline.at)


deadlines = Deadlines()
