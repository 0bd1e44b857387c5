"""Tells a slow statement from a database that has gone silent: frozen, or behind a network that drops everything.

Both look the same to the thread that waits. So another thread asks the database on a new connection. If that gets no
answer either, the process's connections are cut, which frees the waiting threads, and none is handed out until it does.
"""

import logging
import os
import socket
import threading
import weakref
from contextlib import suppress
from typing import Any

import psycopg
from django.db import connection as pooled

_TICK, _TICKS = 0.1, 25  # seconds are counted in ticks, so that a stall of this process is not blamed on the database

logger = logging.getLogger(__name__)
checking, silent = threading.Lock(), threading.Event()
_connections: weakref.WeakSet[psycopg.Connection[Any]] = weakref.WeakSet()
_listing = threading.Lock()


def register(connection: psycopg.Connection[Any]) -> None:
    with _listing:
        _connections.add(connection)


def check() -> None:
    """Returns at once."""
    if checking.acquire(blocking=False):
        try:
            threading.Thread(target=_watch, name="database-watch", daemon=True).start()
        except RuntimeError:
            checking.release()
            raise


def _watch() -> None:
    try:
        while not _answers():
            pass
    finally:
        silent.clear()
        checking.release()


def _answers() -> bool:
    answered = threading.Event()
    asking = threading.Thread(target=_ask, args=(answered,), name="database-probe", daemon=True)
    asking.start()
    if any(answered.wait(_TICK) for _ in range(_TICKS)):
        return True
    if not silent.is_set():
        logger.error("The database has not answered for %.1f seconds. Requests get 503 until it does.", _TICK * _TICKS)
        silent.set()
    _cut()
    asking.join()
    return answered.is_set()


def _ask(answered: threading.Event) -> None:
    """Sets `answered` on a reply or a refusal. It sends a query, since a pooler accepts with nothing behind it."""
    try:
        own = psycopg.connect(**pooled.get_connection_params(), autocommit=True)
    except psycopg.errors.ConnectionTimeout:
        return
    except psycopg.OperationalError:
        answered.set()
        return
    register(own)
    with suppress(psycopg.Error), own:
        own.execute("SELECT 1")
        answered.set()


def _cut() -> None:
    with _listing:
        connections = list(_connections)
    for connection in connections:
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as link:
            link.shutdown(socket.SHUT_RDWR)
