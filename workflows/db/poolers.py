"""Behind a pooler such as PgBouncer, each transaction may get another session, so nothing may be left in one."""

from typing import Any

import psycopg
from django.conf import settings


def adapt(connection: psycopg.Connection[Any]) -> None:
    """For a new connection, in autocommit. A pooler gives itself away by making up the process id for its clients."""
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None


def stands_before(connection: psycopg.Connection[Any]) -> bool:
    return connection.prepare_threshold is None


def may_listen(connection: psycopg.Connection[Any]) -> bool:
    """A LISTEN left in a pooler's session would pester its other clients. A direct URL is taken at its word."""
    return bool(settings.DATABASES["default"]["DIRECT"]) or not stands_before(connection)
