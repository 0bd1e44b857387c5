"""Giving a claimed wakeup to its handler, and what becomes of one whose handler fails."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.db import connection, transaction

from workflows import database
from workflows.bus import dead_letters, mishaps, store
from workflows.bus.messages import Claim

MOST_FAILURES = 5
_MOST_DELIVERIES = 25  # of one that never reports anything, because it takes its worker down

logger = logging.getLogger(__name__)
_Handler = TypeVar("_Handler", bound=Callable[[Claim], None])
_handlers: dict[str, Callable[[Claim], None]] = {}


class Stale(Exception):
    """The wakeup was withdrawn, or another worker has claimed it since. This rolls the handler's transaction back."""


def handles(kind: str) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        _handlers[kind] = handler
        return handler

    return register


def finish(claim: Claim) -> None:
    """For a handler to call in the transaction that applies the wakeup."""
    if not store.delete(claim):
        raise Stale


def deliver(claim: Claim) -> None:
    try:
        guarded(claim, _handlers.get(claim.kind, _unknown))
    except database.UNAVAILABLE as error:
        logger.warning("The %s falls due again when its lease ends, because the database failed: %s", claim, error)
    finally:
        connection.close()  # back to the pool


def guarded(claim: Claim, handler: Callable[[Claim], object]) -> None:
    try:
        if claim.deliveries > _MOST_DELIVERIES:
            _bury(claim, f"It was delivered {claim.deliveries} times, and no worker lived to finish it.")
        else:
            handler(claim)
    except Stale:
        note_stale(claim)
    except BaseException as error:  # one that reached Celery would never be acknowledged, and would keep its lease
        if isinstance(error, database.UNAVAILABLE) and not _reaches_database():
            raise
        logger.exception("The %s failed.", claim)
        if claim.failures + 1 >= MOST_FAILURES:
            _bury(claim, f"{type(error).__name__}: {error}")
        else:
            store.postpone(claim, timedelta(seconds=2**claim.failures))
            mishaps.note(claim, "retried", f"{type(error).__name__}: {error}")


def note_stale(claim: Claim) -> None:
    logger.info("The %s was stale, and changed nothing.", claim)
    store.count("stale")
    mishaps.note(claim, "stale")


def _reaches_database() -> bool:
    """A deadlock is an operational error too, but the connection survives it."""
    return connection.connection is not None and connection.is_usable()


def _bury(claim: Claim, error: str) -> None:
    with transaction.atomic():
        if store.delete(claim):
            dead_letters.add(claim, error)


def _unknown(claim: Claim) -> None:
    raise LookupError(f"This worker has no handler for `{claim.kind}` wakeups.")
