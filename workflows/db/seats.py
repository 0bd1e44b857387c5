"""Limits how many of a worker's tool processes are connected to the database at once.

A seat is a lock on one byte of a file that they share, so the kernel frees the seat of a process that is killed.
"""

import fcntl
import threading
import time
from contextlib import suppress

COUNT = 6
_RETRY_SECONDS = 0.02


class Seats:
    def __init__(self) -> None:
        self.file: int | None = None  # only a tool process has one
        self._holders: set[object] = set()  # this process's connections, which share one seat
        self._lock = threading.Lock()

    def take(self, holder: object) -> None:
        """Waits for a seat. The attempt's timeout ends the wait."""
        with self._lock:
            if self.file is not None:
                while not (self._holders or _lock_any(self.file)):
                    time.sleep(_RETRY_SECONDS)
                self._holders.add(holder)

    def leave(self, holder: object) -> None:
        if self._holders == {holder}:
            self.leave_all()
        self._holders.discard(holder)

    def leave_all(self) -> None:
        if self.file is not None and self._holders:
            with self._lock:
                self._holders.clear()
                fcntl.lockf(self.file, fcntl.LOCK_UN)


def _lock_any(file: int) -> bool:
    for seat in range(COUNT):
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, seat)
            return True
    return False


seats = Seats()
