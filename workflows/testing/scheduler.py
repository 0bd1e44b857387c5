"""The test kit's clock, with the queue of work that is due and the timers that are not due yet."""

import hashlib
import heapq
from collections import deque
from collections.abc import Callable
from datetime import datetime
from itertools import count
from uuid import UUID

from workflows.engine.machine import time_ordered_id

Job = Callable[[], None]


class Scheduler:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.queue: deque[Job] = deque()
        self.timers: dict[UUID, Job] = {}  # those that are neither fired nor cancelled
        self._due: list[tuple[datetime, int, UUID]] = []
        self._serial = count()

    def new_id(self) -> UUID:
        return time_ordered_id(self.now, hashlib.blake2b(next(self._serial).to_bytes(8)).digest())

    def set_timer(self, timer: UUID, due: datetime, job: Job) -> None:
        self.timers[timer] = job
        heapq.heappush(self._due, (due, next(self._serial), timer))

    def fire_next(self, until: datetime) -> bool:
        """Moves the clock to the earliest timer and fires it, unless none is due by `until`."""
        while self._due and self._due[0][0] <= until:
            due, _, timer = heapq.heappop(self._due)
            if job := self.timers.pop(timer, None):
                self.now = max(self.now, due)
                job()
                return True
        return False

    def run_until(self, moment: datetime) -> None:
        while self.queue or self.fire_next(moment):
            if self.queue:
                self.queue.popleft()()
        self.now = moment
