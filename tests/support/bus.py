"""A worker's part, one wakeup at a time, in the test's own thread."""

from django.db import connection

from workflows import bus
from workflows.bus import dispatch, store


def claim(queue, slots=1):
    connection.ensure_connection()
    return store.claim(connection.connection, queue, slots, store.BEGINNING, "").claims


def work(*queues):
    """Handles all that is due, and all that this makes due. Gives the number of wakeups."""
    for handled in range(20_000):
        claims = next(filter(None, (claim(queue) for queue in queues or (bus.ENGINE, bus.CALLS))), None)
        if claims is None:
            return handled
        for left in dispatch.deliver_together(claims):
            dispatch.deliver(left)
    raise AssertionError("the bus never became idle")


def deliver_first(kind):
    """Claims all that is due, as a worker does after an outage, and lets this kind win the race."""
    for claimed in sorted(claim(bus.ENGINE, slots=100), key=lambda each: each.kind != kind):
        dispatch.deliver(claimed)
