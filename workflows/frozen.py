"""A node that freezes in a transaction would keep its locks, and the other nodes would fill their slots waiting for it.

So the database ends a node's transaction that stands idle for too long. Users' own transactions, in a tool or around a
call of the SDK, may take as long as they like.
"""

import weakref
from datetime import timedelta
from typing import Any

import psycopg

from workflows import poolers

_limit: timedelta | None = None
_guarded: weakref.WeakSet[psycopg.Connection[Any]] = weakref.WeakSet()


def limit_transactions(idle: timedelta) -> None:
    """For this process."""
    global _limit
    _limit = idle


def guard(connection: psycopg.Connection[Any]) -> None:
    """A setting would stay behind in a pooler's session, so there the pooler must see to it."""
    if _limit and connection not in _guarded and not poolers.stands_before(connection):
        connection.execute(f"SET idle_in_transaction_session_timeout = {_limit // timedelta(milliseconds=1)}")
        _guarded.add(connection)
