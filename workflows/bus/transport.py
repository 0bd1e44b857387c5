"""The kombu transport that makes the wakeup table Celery's broker.

A claimed wakeup reaches the worker as a message for the `wake` task. An ordinary Celery message, such as one from beat,
travels in a wakeup's `body`, and is deleted when it is acknowledged.
"""

import contextlib
import logging
import math
from collections import Counter
from typing import Any

from django.conf import settings
from django.db import connection
from kombu.transport import virtual

from workflows.bus import dispatch, store
from workflows.bus.leases import leases
from workflows.bus.listener import Listener, Room
from workflows.bus.messages import CALLS, Claim, Wakeup
from workflows.db import database, pool_line

WAKE_TASK = "workflows.wake"
_CELERY = "celery"
_LARGEST_BATCH = 64
_MOST_WAITING = 6  # threads in line for a database connection, above which more work would only lengthen the line
_CONGESTED_SECONDS = 0.02

logger = logging.getLogger(__name__)
_listeners: list[Listener] = []


def ring_listeners() -> None:
    for listener in _listeners:
        listener.ring()


class Channel(virtual.Channel):
    do_restore = False  # what was not acknowledged falls due again by itself

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[no-untyped-call]
        self.listener: Listener | None = None
        self._claims: dict[str, Claim] = {}  # by delivery tag
        self._batch, self._was_full = 0, False

    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:
        store.schedule(Wakeup(kind=_CELERY, tenant_id="", queue=queue, body=message))

    def basic_consume(self, queue: str, *args: Any, **kwargs: Any) -> None:
        super().basic_consume(queue, *args, **kwargs)  # type: ignore[no-untyped-call]
        self.listener = Listener(queue, settings.STEPWELL_RESCAN_SECONDS)
        _listeners.append(self.listener)

    def deliver_due(self, timeout: float) -> bool:
        assert self.listener
        if pool_line.length() > _MOST_WAITING:  # the backlog stays on the bus, where other workers can take it
            claims = self.listener.take(lambda: Room(0, self._room().for_takeovers), _CONGESTED_SECONDS)
        else:
            claims = self.listener.take(self._room, timeout)
        for claim in claims:  # first, because a batch handler may have to wait for a connection
            leases.hold(claim)
        left = dispatch.deliver_together(claims)
        kept = {claim.token for claim in left}
        for claim in claims:
            if claim.token not in kept:
                leases.release(claim)
        # A call is claimed only for a free slot: while it waited for one, a crash would leave it in doubt.
        self._batch = 0 if left or self.listener.queue == CALLS else min(2 * len(claims), _LARGEST_BATCH)
        for claim in left:
            self._claims[str(claim.token)] = claim
            self.connection._deliver(_message(claim), claim.queue)
        return bool(claims)

    def _room(self) -> Room:
        """The last fifth of the slots is for takeovers. Flows that hold few slots may use half of that.

        While batch handlers finish all that is claimed, it needs no slots, so each claim doubles.
        """
        self._was_full = True  # first, so that a slot which frees up just now rings
        slots = int(self.qos.prefetch_count)
        empty = 0 if leases.draining else max(slots - len(self._claims), 0)
        if (free := empty - slots // 5) > 0:
            self._was_full = False
            return Room(max(free, self._batch), empty)
        held = Counter(claim.tenants_flow for claim in list(self._claims.values()))
        few = math.ceil(slots / 10)
        return Room(0, empty, max(empty - few, 0), [flow for flow in held if held[flow] >= few])

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        self.basic_reject(delivery_tag, requeue=False)

    def basic_reject(self, delivery_tag: str, requeue: bool = False) -> None:
        self.qos.ack(delivery_tag)
        claim = self._claims.pop(delivery_tag)
        leases.release(claim)
        if self.listener and self._was_full:
            self.listener.ring()
        if claim.kind == _CELERY and not requeue:
            try:
                with contextlib.closing(connection):
                    store.delete(claim)
            except database.UNAVAILABLE as error:
                logger.warning("The %s will run again, because the database failed: %s", claim, error)

    def close(self) -> None:
        super().close()  # type: ignore[no-untyped-call]
        if self.listener:
            self.listener.close()


def _message(claim: Claim) -> dict[str, Any]:
    tag = str(claim.token)
    if claim.kind == _CELERY:
        return {**claim.body, "properties": {**claim.body["properties"], "delivery_tag": tag}}
    return {
        "body": b"",
        "headers": {"task": WAKE_TASK, "claim": claim},  # it never leaves this process
        "properties": {"delivery_tag": tag, "delivery_info": {"exchange": "", "routing_key": claim.queue}},
    }


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "stepwell"

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Delivers what is due. A worker consumes one queue, so only one of its channels has a listener."""
        channel = next(channel for channel in self.channels if channel.listener)
        if not channel.deliver_due(timeout or 2.0):
            raise TimeoutError
