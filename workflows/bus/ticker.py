"""A thread that does one piece of work whenever that is due, and outlives whatever the work raises."""

import logging
import threading
import time
from collections.abc import Callable

_AFTER_A_FAILURE = 1.0  # seconds

logger = logging.getLogger(__name__)


class Ticker:
    """A thread that calls `work` with the monotonic time, whenever `wake_by` has asked for that."""

    def __init__(self, name: str, work: Callable[[float], None]) -> None:
        self._name, self._work = name, work
        self._changed = threading.Condition()
        self._wakes_at = float("inf")
        self._started = False

    def wake_by(self, at: float) -> None:
        with self._changed:
            if not self._started:
                threading.Thread(target=self._run, name=self._name, daemon=True).start()
                self._started = True
            if at < self._wakes_at:
                self._wakes_at = at
                self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                while (left := self._wakes_at - time.monotonic()) > 0:
                    self._changed.wait(min(left, threading.TIMEOUT_MAX))
                self._wakes_at = float("inf")
            try:
                self._work(time.monotonic())
            except Exception:
                logger.exception("The thread for %s failed, and tries again.", self._name)
                self.wake_by(time.monotonic() + _AFTER_A_FAILURE)
