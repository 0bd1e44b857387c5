"""Detects a pooler such as PgBouncer. Behind one, each transaction may get another session."""

import logging
import threading
from functools import cache
from typing import Any

import psycopg
from django.conf import settings

logger = logging.getLogger(__name__)
_logging = threading.Lock()


def adapt(connection: psycopg.Connection[Any]) -> None:
    """Turns off prepared statements behind a pooler, which shows by the process id that it makes up."""
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    with _logging:  # the pool opens its first connections side by side
        _log_once(connection.info.host, connection.info.port, stands_before(connection))


@cache
def _log_once(host: str, port: int, pooled: bool) -> None:
    if pooled:
        logger.info("The database at %s:%d is behind a pooler, so statements are not prepared.", host, port)
    else:
        logger.debug("The database at %s:%d is reached without a pooler.", host, port)


def stands_before(connection: psycopg.Connection[Any]) -> bool:
    return connection.prepare_threshold is None


def may_listen(connection: psycopg.Connection[Any]) -> bool:
    """Whether to LISTEN: not behind a pooler, where other clients would get the notices, unless by a direct URL."""
    return bool(settings.DATABASES["default"]["DIRECT"]) or not stands_before(connection)
