"""Behind a pooler such as PgBouncer, each transaction may get another session, so nothing may be left in one."""

import logging
from functools import cache
from typing import Any

import psycopg
from django.conf import settings

logger = logging.getLogger(__name__)


def adapt(connection: psycopg.Connection[Any]) -> None:
    """For a new connection, in autocommit. A pooler gives itself away by making up the process id for its clients."""
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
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
    """A LISTEN left in a pooler's session would pester its other clients. A direct URL is taken at its word."""
    return bool(settings.DATABASES["default"]["DIRECT"]) or not stands_before(connection)
