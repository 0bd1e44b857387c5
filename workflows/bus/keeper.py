"""Renews the leases of the wakeups being worked on, and enforces attempts' deadlines.

Each has its own thread, so a renewal that hangs delays no deadline, and a deadline that fails stops no renewal.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import UUID

import psycopg

from workflows.bus import store
from workflows.bus.messages import LEASE, Claim
from workflows.bus.ticker import Ticker
from workflows.db import database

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
        self._lock = threading.Lock()
        self._renewer, self._enforcer = Ticker("leases", self.renew_leases), Ticker("deadlines", self.enforce_deadlines)
        self._connection: psycopg.Connection[database.Row] | None = None

    def hold(self, claim: Claim) -> None:
        with self._lock:
            at = time.monotonic() + _RENEW_AFTER
            self._renewer.wake_by(at)
            self._leases[claim.token] = (claim, at)

    def release(self, claim: Claim) -> None:
        with self._lock:
            self._leases.pop(claim.token, None)

    @contextmanager
    def deadline(self, seconds: float, action: Callable[[], None]) -> Iterator[Deadline]:
        """A thread cannot be killed, so at the deadline the action runs beside it. The block waits for it to end."""
        deadline = Deadline(time.monotonic() + seconds, action)
        with self._lock:
            self._enforcer.wake_by(deadline.at)
            self._deadlines.add(deadline)
        try:
            yield deadline
        finally:
            with self._lock:
                self._deadlines.remove(deadline)
            if deadline.thread:
                deadline.thread.join()

    def enforce_deadlines(self, now: float) -> None:
        with self._lock:
            overdue = sum(deadline.at < now - _RENEW_AFTER for deadline in self._deadlines)
        if overdue:  # first, because such tools may be why no thread can be started
            self.on_overdue(overdue)
        with self._lock:
            for deadline in self._deadlines:
                if deadline.thread is None and deadline.at <= now:
                    thread = threading.Thread(target=deadline.action, name="deadline", daemon=True)
                    thread.start()
                    deadline.thread = thread
                self._enforcer.wake_by(now + _RENEW_AFTER if deadline.thread else deadline.at)

    def renew_leases(self, now: float) -> None:
        with self._lock:
            # Those that are nearly due go along, so that a busy worker renews in batches.
            due = [claim for claim, at in self._leases.values() if at <= now + _RENEW_AFTER / 2]
            self._leases |= {claim.token: (claim, now + _RENEW_AFTER) for claim in due}
            self._renewer.wake_by(min((at for _, at in self._leases.values()), default=float("inf")))
        if due:
            self._renew(due)

    def _renew(self, claims: list[Claim]) -> None:
        try:
            if self._connection is None or self._connection.closed:
                self._connection = database.connect("leases")
            store.renew(self._connection, claims)
        except psycopg.Error as error:
            logger.warning("Could not renew %d leases: %s", len(claims), error)


keeper = Keeper()
