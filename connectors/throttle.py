"""The queue in front of a connection that is paused, or has a rate or concurrency limit.

A call that cannot begin takes a ticket and is parked. Whatever makes room calls the next tickets, oldest first, under
the connection's lock. The allowance is spent only when a call really begins, so a backlog cannot come out as one burst.
"""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef

from connectors import registry
from connectors.models import Connection, Ticket
from workflows import bus
from workflows.bus import store
from workflows.calls.connection_limits import Entry
from workflows.db import database
from workflows.models import Wakeup

_MOST_AT_ONCE = 500  # each of these calls more when it enters
_SOON = 0.1
_READ = """
    SELECT connector, rate_limit::text, paused, EXISTS (SELECT FROM connectors_ticket WHERE wakeup = %(wakeup)s)
    FROM connectors_connection WHERE tenant_id = %(tenant)s AND name = %(name)s
"""
_HOLDERS = """
    SELECT ticket.wakeup, ticket.tenant_id, connection.name
    FROM connectors_ticket AS ticket JOIN connectors_connection AS connection ON connection.id = ticket.connection_id
    WHERE ticket.wakeup = ANY(%(wakeups)s)
"""


def limit_of(connection: Connection) -> registry.RateLimit:
    """The connection's own limits, or else its connector's."""
    if connection.rate_limit is not None:
        return registry.RateLimit(**connection.rate_limit)
    return _profile(connection.connector)


def _profile(connector: str) -> registry.RateLimit:
    found = registry.installed.get(connector)
    return (found and found.rate_limit) or registry.RateLimit()


@dataclass
class _Queue:
    """A connection's queue, used while the connection's row is locked."""

    row: Connection
    limit: registry.RateLimit
    now: datetime

    @classmethod
    def lock(cls, tenant: str, name: str) -> "_Queue | None":
        row = Connection.objects.of(tenant).defer("config").select_for_update(no_key=True).filter(name=name).first()
        return cls(row, limit_of(row), database.now()) if row else None

    @property
    def burst(self) -> float:
        """The largest burst. It is half the documented one, because evenly sent requests can still arrive bunched."""
        return max(1, (self.limit.per_second or math.inf) / 2)

    @property
    def allowance(self) -> float:
        if self.limit.per_second is None or self.row.allowance is None or self.row.allowance_at is None:
            return self.burst
        earned = max(0, (self.now - self.row.allowance_at).total_seconds()) * self.limit.per_second
        return min(self.burst, self.row.allowance + earned)

    def busy(self) -> Counter[str]:
        """The tickets that are called or running, except those whose wakeup is gone."""
        tickets = self.row.tickets.filter(state__in=(Ticket.State.CALLED, Ticket.State.RUNNING))
        tickets.exclude(Exists(Wakeup.objects.filter(id=OuterRef("wakeup")))).delete()
        return Counter(tickets.values_list("state", flat=True))

    def free_slots(self, running: int) -> float:
        return 0 if self.row.paused else (self.limit.concurrency or math.inf) - running

    def admit(self, wakeup: UUID) -> bool:
        busy, own = self.busy(), self.row.tickets.filter(wakeup=wakeup)
        if own.exists():
            ahead = 0
        else:
            ahead = busy[Ticket.State.CALLED] + self.row.tickets.filter(state=Ticket.State.WAITING).exists()
        if min(self.allowance, self.free_slots(busy[Ticket.State.RUNNING])) < ahead + 1:
            return False
        if self.limit.per_second:
            self.row.allowance, self.row.allowance_at = self.allowance - 1, self.now
            self.row.save(update_fields=["allowance", "allowance_at"])
        if self.limit.concurrency:
            self.mark(wakeup, Ticket.State.RUNNING)
        else:
            own.delete()
        self.call_next()
        return True

    def mark(self, wakeup: UUID, state: Ticket.State) -> None:
        if not self.row.tickets.filter(wakeup=wakeup).update(state=state):
            self.row.tickets.create(tenant_id=self.row.tenant_id, wakeup=wakeup, state=state)

    def call_next(self) -> None:
        waiting = self.row.tickets.filter(state=Ticket.State.WAITING).order_by("id")
        if not waiting.exists():
            return
        busy = self.busy()
        called, slots = busy[Ticket.State.CALLED], self.free_slots(busy[Ticket.State.RUNNING])
        if (room := int(min(self.allowance, slots, _MOST_AT_ONCE)) - called) > 0:
            chosen = list(waiting.values_list("wakeup", flat=True)[:room])
            woken = waiting.filter(wakeup__in=store.unpark(chosen)).update(state=Ticket.State.CALLED)
            if woken < len(chosen):  # some are being recalled, which may yet roll back
                waiting.filter(wakeup__in=chosen).exclude(Exists(Wakeup.objects.filter(id=OuterRef("wakeup")))).delete()
                self._look_again(_SOON)
            called += woken
        if self.limit.per_second and self.allowance < called + 1 <= min(self.burst, slots) and waiting.exists():
            self._look_again((called + 1 - self.allowance) / self.limit.per_second + 0.001)

    def _look_again(self, seconds: float) -> None:
        at = self.now + timedelta(seconds=seconds)
        if not (self.row.next_turn_at and self.now < self.row.next_turn_at <= at + timedelta(milliseconds=1)):
            self.row.next_turn_at = at
            self.row.save(update_fields=["next_turn_at"])
            bus.schedule(_turn(self.row.tenant_id, self.row.name, due_at=at))


def enter(claim: bus.Claim, connection: str) -> Entry:
    """Decides whether a call may begin now, and if so counts it against the limits."""
    found = database.execute(_READ, {"tenant": claim.tenant_id, "name": connection, "wakeup": claim.id})
    if not found:
        return Entry.FREE  # the tool says that there is no such connection
    connector, rate_limit, paused, has_ticket = found[0]
    limit = registry.RateLimit.model_validate_json(rate_limit) if rate_limit else _profile(connector)
    if not (paused or has_ticket or limit.per_second or limit.concurrency):
        return Entry.FREE
    with transaction.atomic():
        locked = _Queue.lock(claim.tenant_id, connection)
        if locked and not locked.admit(claim.id):
            return Entry.HELD_UP
        return Entry.TAKES_ROOM if locked and locked.limit.concurrency else Entry.FREE


def queue(claim: bus.Claim, connection: str) -> None:
    """Puts a parked call in the connection's queue."""
    if locked := _Queue.lock(claim.tenant_id, connection):
        locked.mark(claim.id, Ticket.State.WAITING)
        locked.call_next()
    else:
        store.unpark([claim.id])


def leave(wakeups: list[UUID]) -> None:
    """Frees the calls' places through a wakeup, as the caller holds locks and must not wait for the connection's."""
    if holders := database.execute(_HOLDERS, {"wakeups": wakeups}):
        bus.schedule(*(_turn(tenant, name, gone=wakeup) for wakeup, tenant, name in holders))


def reconsider(connection: Connection) -> None:
    """Wakes the queue. Call it in the transaction that resumes a connection or changes its limits."""
    if locked := _Queue.lock(connection.tenant_id, connection.name):
        locked.call_next()


def waiting(connection: Connection) -> int:
    return connection.tickets.exclude(state=Ticket.State.RUNNING).count()


def _turn(tenant: str, name: str, gone: UUID | None = None, due_at: datetime | None = None) -> bus.Wakeup:
    return bus.Wakeup(kind="connection_turn", tenant_id=tenant, subject=gone, body=name, due_at=due_at)


@transaction.atomic
def take_turn(claim: bus.Claim) -> None:
    if locked := _Queue.lock(claim.tenant_id, claim.body):
        if claim.subject:
            locked.row.tickets.filter(wakeup=claim.subject).delete()
        locked.call_next()
    bus.finish(claim)
