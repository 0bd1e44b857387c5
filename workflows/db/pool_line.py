"""The line of threads that want a connection from the pool.

Only the first few ask the pool, again and again. If a hundred did, each would lose its place at every timeout, and
together they would use up the processor on the pool's own lock.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

_front = threading.Semaphore(6)
_threads: set[int] = set()
_is_urgent = ContextVar("is_urgent", default=False)


def length() -> int:
    return len(_threads)


@contextmanager
def at_the_front() -> Iterator[None]:
    """Lets this thread go past the line, for work that a backlog must not delay."""
    before = _is_urgent.set(True)
    try:
        yield
    finally:
        _is_urgent.reset(before)


@contextmanager
def turn() -> Iterator[None]:
    _threads.add(own := threading.get_ident())
    try:
        with nullcontext() if _is_urgent.get() else _front:
            yield
    finally:
        _threads.remove(own)
