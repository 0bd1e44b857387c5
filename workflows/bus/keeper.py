"""One thread per process, which renews the leases of the wakeups being worked on and enforces attempts' deadlines."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import UUID

import psycopg

from workflows import database
from workflows.bus import store
from workflows.bus.messages import LEASE, Claim

_RENEW_AFTER = LEASE.total_seconds() / 4

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Deadline:
    at: float
    action: Callable[[], None]
    thread: threading.Thread | None = None  # runs the action, once the deadline has passed


class Keeper:
    def __init__(self) -> None:
        self.draining = False  # the process is stopping, or all is paused: finish what has begun, and begin nothing
        self.on_overdue: Callable[[int], None] = lambda count: None
        self._leases: dict[UUID, tuple[Claim, float]] = {}  # with the time of the next renewal
        self._deadlines: set[Deadline] = set()
        self._changed = threading.Condition()
        self._wakes_at = float("inf")
        self._thread: threading.Thread | None = None
        self._connection: psycopg.Connection[database.Row] | None = None

    def hold(self, claim: Claim) -> None:
        with self._changed:
            at = time.monotonic() + _RENEW_AFTER
            self._leases[claim.token] = (claim, at)
            self._wake_by(at)

    def release(self, claim: Claim) -> None:
        with self._changed:
            self._leases.pop(claim.token, None)

    @contextmanager
    def deadline(self, seconds: float, action: Callable[[], None]) -> Iterator[Deadline]:
        """A thread cannot be killed, so at the deadline the action runs beside it. The block waits for it to end."""
        deadline = Deadline(time.monotonic() + seconds, action)
        with self._changed:
            self._deadlines.add(deadline)
            self._wake_by(deadline.at)
        try:
            yield deadline
        finally:
            with self._changed:
                self._deadlines.remove(deadline)
            if deadline.thread:
                deadline.thread.join()

    def _wake_by(self, at: float) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)
            self._thread.start()
        if at < self._wakes_at:
            self._wakes_at = at
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                while (left := self._wakes_at - time.monotonic()) > 0:
                    self._changed.wait(min(left, threading.TIMEOUT_MAX))
            self.run_once(time.monotonic())

    def run_once(self, now: float) -> None:
        with self._changed:
            pending = [deadline for deadline in self._deadlines if deadline.thread is None]
            for deadline in pending:
                if deadline.at <= now:
                    deadline.thread = threading.Thread(target=deadline.action, name="deadline", daemon=True)
                    deadline.thread.start()
            # Those that are nearly due go along, so that a busy worker renews in batches.
            due = [claim for claim, at in self._leases.values() if at <= now + _RENEW_AFTER / 2]
            self._leases |= {claim.token: (claim, now + _RENEW_AFTER) for claim in due}
            times = [at for _, at in self._leases.values()] + [each.at for each in pending if each.thread is None]
            self._wakes_at = min(times, default=float("inf"))
            overdue = sum(deadline.at < now - _RENEW_AFTER for deadline in self._deadlines)
        if due:
            self._renew(due)
        if overdue:
            self.on_overdue(overdue)

    def _renew(self, claims: list[Claim]) -> None:
        try:
            if self._connection is None or self._connection.closed:
                self._connection = database.connect("leases")
            store.renew(self._connection, claims)
        except psycopg.Error as error:
            logger.warning("Could not renew %d leases: %s", len(claims), error)


keeper = Keeper()
