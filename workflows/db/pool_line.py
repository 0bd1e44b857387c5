"""The line of threads that want a connection from the pool.

Only the first few ask the pool, again and again. If a hundred did, each would lose its place at every timeout, and
together they would use up the processor on the pool's own lock.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_front = threading.Semaphore(6)
_threads: set[int] = set()


def length() -> int:
    return len(_threads)


@contextmanager
def turn() -> Iterator[None]:
    _threads.add(own := threading.get_ident())
    try:
        with _front:
            yield
    finally:
        _threads.remove(own)
