"""Giving a claimed wakeup to its handler, and what becomes of one whose handler fails."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta

from django.db import connection, transaction

from workflows import telemetry
from workflows.bus import dead_letters, store, wakeup_log
from workflows.bus.messages import Claim
from workflows.db import database, disk, pool_line

MOST_FAILURES = 5
_MOST_IN_A_TURN = 10
_MOST_DELIVERIES = 25  # of one that never reports anything, because it takes its worker down

logger = logging.getLogger(__name__)

# Both are by the kind of wakeup, and are filled by each app's `extensions.py`.
handlers: dict[str, Callable[[Claim], None]] = {}
# A batch handler gets the claims of one scan together, and returns those that it leaves to the handler. It runs in the
# thread that claims, so it must be quick and may not wait for a lock.
batch_handlers: dict[str, Callable[[list[Claim]], list[Claim]]] = {}


class Stale(Exception):
    """The wakeup was withdrawn, or another worker has claimed it since. This rolls the handler's transaction back."""


def deliver_together(claims: list[Claim]) -> list[Claim]:
    """Gives claims to the batch handlers, and returns those that are left.

    A claim that was delivered before is never batched, because it may be what took a worker down. Nor is a traced one.
    """
    for kind, batch_handler in batch_handlers.items():
        if fresh := [claim for claim in claims if claim.kind == kind and claim.deliveries == 1 and not claim.body]:
            try:
                with pool_line.at_the_front(), database.borrowed():  # while this thread waits, nothing is taken over
                    done = {claim.id for claim in fresh} - {claim.id for claim in batch_handler(fresh)}
            except Exception as error:
                logger.warning("%d %s wakeups are handled one by one, after this: %r", len(fresh), kind, error)
                for claim in fresh:  # it may have been given up since it was read
                    claim.found = None
            else:
                claims = [claim for claim in claims if claim.id not in done]
    return claims


def finish(claim: Claim) -> None:
    """Deletes the wakeup, or raises `Stale`. A handler calls it in the transaction that applies the wakeup."""
    if not store.delete(claim):
        raise Stale


def in_turns(claim: Claim, work: Callable[[], bool]) -> None:
    """Repeats `work` until it says that the wakeup is finished. After a few times, the wakeup queues again instead."""
    if not any(work() for _ in range(_MOST_IN_A_TURN)):
        with transaction.atomic():
            store.unpark(store.park(claim))


def deliver(claim: Claim) -> None:
    try:
        with pool_line.at_the_front() if claim.deliveries > 1 else nullcontext():
            guarded(claim, handlers.get(claim.kind, _unknown))
    except database.UNAVAILABLE as error:
        cause = disk.explain(error)
        logger.warning("The %s falls due again when its lease ends, because the database failed: %s", claim, cause)
    finally:
        connection.close()  # back to the pool


def guarded(claim: Claim, handler: Callable[[Claim], object]) -> None:
    telemetry.handling(claim, lambda _: _guarded(claim, handler))


def _guarded(claim: Claim, handler: Callable[[Claim], object]) -> None:
    try:
        if claim.deliveries > _MOST_DELIVERIES:
            _bury(claim, f"It was delivered {claim.deliveries} times, and no worker lived to finish it.")
        else:
            handler(claim)
    except Stale:
        note_stale(claim)
    except BaseException as error:  # one that reached Celery would never be acknowledged, and would keep its lease
        if isinstance(error, database.UNAVAILABLE) and (disk.is_full(error) or not database.is_reachable()):
            raise
        logger.exception("The %s failed.", claim)
        if claim.failures + 1 >= MOST_FAILURES:
            _bury(claim, f"{type(error).__name__}: {error}")
        else:
            store.postpone(claim, timedelta(seconds=2**claim.failures))
            wakeup_log.note(claim, "retried", f"{type(error).__name__}: {error}")


def note_stale(claim: Claim) -> None:
    logger.info("The %s was stale, and changed nothing.", claim)
    store.count("stale")
    wakeup_log.note(claim, "stale")


def _bury(claim: Claim, error: str) -> None:
    with transaction.atomic():
        if store.delete(claim):
            dead_letters.add(claim, error)


def _unknown(claim: Claim) -> None:
    raise LookupError(f"This worker has no handler for `{claim.kind}` wakeups.")
