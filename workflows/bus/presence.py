"""Which workers and beats are alive.

Each keeps one idle connection under its own name, so PostgreSQL knows at once when it is gone, and being there costs no
transaction. PostgreSQL closes the connection of a frozen one, which has stopped pinging. A pooler's sessions outlive
its clients, so a process that has no way past one writes a heartbeat instead.
"""

import logging
import os
import select
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import psycopg

from workflows.bus.messages import CALLS, ENGINE
from workflows.db import database, poolers

BEAT = "beat"
CHANNEL = "stepwell_nodes"
_PREFIX = "stepwell@"
_LONGEST_NAME = 63  # of a connection
_HEARTBEAT_SECONDS = 20
_GONE_AFTER = timedelta(seconds=2.5 * _HEARTBEAT_SECONDS)
_RETRY_SECONDS = 1
PING_SECONDS, FROZEN_SECONDS = 30.0, 40.0

# With these keepalives, the server notices within half a minute that a whole machine has gone.
_NAME = """
    SELECT set_config('application_name', %(name)s, false), set_config('idle_session_timeout', %(idle)s, false),
           set_config('tcp_keepalives_idle', '10', false), set_config('tcp_keepalives_interval', '5', false),
           set_config('tcp_keepalives_count', '3', false)
"""
_HEARTBEAT = """
    WITH swept AS (
        DELETE FROM workflows_heartbeat WHERE name IN (
            SELECT name FROM workflows_heartbeat
            WHERE seen_at < stepwell_now() - %(gone)s AND name <> %(name)s FOR UPDATE SKIP LOCKED))
    INSERT INTO workflows_heartbeat (name, since, seen_at) VALUES (%(name)s, stepwell_now(), stepwell_now())
    ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at
"""
_ALIVE = """
    SELECT name, max(since), bool_and(pooled) FROM (
        SELECT application_name AS name, coalesce(backend_start, stepwell_now()) AS since, false AS pooled
        FROM pg_stat_activity WHERE datname = current_database() AND starts_with(application_name, %(prefix)s)
        UNION ALL
        SELECT name, since, true FROM workflows_heartbeat WHERE seen_at > stepwell_now() - %(gone)s
    ) AS alive GROUP BY name ORDER BY name
"""

logger = logging.getLogger(__name__)
Connection = psycopg.Connection[database.Row]


@dataclass(frozen=True)
class Process:
    node: str  # `host:pid`, as in a run's history
    queue: str  # or BEAT
    since: datetime  # when it connected
    polls: bool  # it is behind a pooler, where it cannot LISTEN


def alive() -> list[Process]:
    """Lists the workers and beats of all tenants. Within one transaction, the answer does not change."""
    found = []
    for name, since, pooled in database.execute(_ALIVE, {"prefix": _PREFIX, "gone": _GONE_AFTER}):
        node, _, queue = name.removeprefix(_PREFIX).rpartition(" ")
        found.append(Process(node, queue, since, pooled))
    return found


def workers() -> list[Process]:
    """Lists the worker processes. One `stepwell worker` has one for each queue."""
    return [process for process in alive() if process.queue != BEAT]


def beats() -> list[Process]:
    return [process for process in alive() if process.queue == BEAT]


def unserved_queues() -> list[str]:
    served = {process.queue for process in alive()}
    return [queue for queue in (ENGINE, CALLS) if queue not in served]


class Presence:
    """Shows this process as alive. It calls `look` on connecting, at each heartbeat, and on a `CHANNEL` notice."""

    def __init__(self, queue: str, look: Callable[[Connection], None] = lambda connection: None) -> None:
        ending = f":{os.getpid()} {queue}"
        self._name = f"{_PREFIX}{socket.gethostname()}"[: _LONGEST_NAME - len(ending)] + ending
        self._look = look
        self._bell, self._bell_pull = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="presence", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *error: object) -> None:
        self._bell_pull.close()
        self._thread.join(_RETRY_SECONDS)  # not for a database that does not answer

    def _run(self) -> None:
        said = False
        with self._bell:
            while True:
                try:
                    with database.connect("presence") as connection:
                        said = False
                        (self._beat if poolers.stands_before(connection) else self._stay)(connection)
                except psycopg.Error as error:
                    if not said:
                        logger.warning("This process has no database, and keeps trying: %s", error)
                    said = True
                if self._is_leaving(_RETRY_SECONDS):
                    return

    def _stay(self, connection: Connection) -> None:
        connection.execute(f"LISTEN {CHANNEL}")
        connection.execute(_NAME, {"name": self._name, "idle": f"{FROZEN_SECONDS}s"})
        self._look(connection)
        while not self._is_leaving(0):
            if [*connection.notifies(timeout=0), *iter(connection.pgconn.notifies, None)]:  # the latter came in a ping
                self._look(connection)
            elif not self._is_leaving(PING_SECONDS, connection.fileno()):
                self._ping(connection)

    def _ping(self, connection: Connection) -> None:
        """Sends a lone Sync, which restarts the session's idle timer and is no transaction."""
        link = connection.pgconn
        link.enter_pipeline_mode()
        link.pipeline_sync()
        while link.is_busy():
            if self._is_leaving(PING_SECONDS, connection.fileno()):
                return
            link.consume_input()
        link.get_result()
        link.exit_pipeline_mode()

    def _beat(self, connection: Connection) -> None:
        while True:
            with connection.transaction():
                connection.execute(_HEARTBEAT, {"name": self._name, "gone": _GONE_AFTER})
                self._look(connection)
            if self._is_leaving(_HEARTBEAT_SECONDS, connection.fileno()):
                connection.execute("DELETE FROM workflows_heartbeat WHERE name = %s", [self._name])
                return

    def _is_leaving(self, seconds: float, *others: int) -> bool:
        """Waits for that, for the time to pass, or for something to read."""
        poll = select.poll()
        for source in (self._bell.fileno(), *others):
            poll.register(source, select.POLLIN)
        return self._bell.fileno() in dict(poll.poll(seconds * 1000))
