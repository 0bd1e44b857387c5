"""Checks of PostgreSQL, and of the way to it."""

from collections.abc import Iterator

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from config import data_folder
from config.doctor.findings import Finding, failure, fine, some, warning
from workflows.bus import store
from workflows.db import database, poolers

MAKE_ROOM = "Free some space on it, or enlarge it. No node needs a restart."
_OLD_TRANSACTION = 3600
_LISTEN_TEST = 2
_SERVER = """
    SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
           current_setting('transaction_read_only')::bool, current_setting('max_connections')::int,
           (SELECT sum(numbackends) FROM pg_stat_database),
           ARRAY(SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off')
"""
_IDENTITY = "SELECT current_database(), pg_postmaster_start_time()"


def check_database() -> Iterator[Finding]:
    ((major, encoding, read_only, most, used, unsafe),) = database.execute(_SERVER)
    if connection.settings_dict["EMBEDDED"] and data_folder.is_full():
        yield failure(f"The disk is full, where {data_folder.path()} is.", MAKE_ROOM)
    if major < 15 or encoding != "UTF8":
        yield failure(f"This is PostgreSQL {major} in {encoding}.", "Use PostgreSQL 15 or later, in UTF8.")
    if read_only:
        yield failure("The database is read-only, as a replica is.", "Point DATABASE_URL at the primary.")
    for name in unsafe:
        yield warning(f"`{name}` is off, so a crash can lose what was acknowledged.", "Turn it on in PostgreSQL.")
    if used > 0.9 * most:
        yield warning(f"{used} of {most} connections are in use.", "Raise `max_connections`, or add a pooler.")
    with database.connect("doctor") as own:
        if own.execute(_IDENTITY).fetchall() != database.execute(_IDENTITY):
            yield failure(
                "STEPWELL_DIRECT_DATABASE_URL and DATABASE_URL lead to different databases.",
                "Give the direct URL the server and the database that the pooler connects to.",
            )
    pooled = ", behind a pooler" if poolers.stands_before(connection.connection) else ""
    yield fine(f"PostgreSQL {major}{pooled}, with {used} of {most} connections in use.")


def check_migrations() -> Iterator[Finding]:
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    if missing := [str(migration) for migration, _ in executor.migration_plan(graph.leaf_nodes())]:
        yield failure(f"Not applied: {some(missing)}.", "Run `stepwell migrate`.")
    known = executor.loader.disk_migrations  # the graph leaves out those that a squashed one replaces
    if unknown := sorted(".".join(key) for key in executor.loader.applied_migrations if key not in known):
        yield warning(f"A newer version has applied {some(unknown)}.", "Upgrade this node.")
    yield fine("All are applied.")


def check_transactions() -> Iterator[Finding]:
    if (seconds := store.oldest_transaction_seconds()) > _OLD_TRANSACTION:
        yield warning(
            f"One has been open for {seconds / 60:,.0f} minutes, and keeps vacuum from freeing space.",
            "Find it in `pg_stat_activity` by its `xact_start`, and end it.",
        )
    yield fine("None has been open for an hour.")


def check_listen() -> Iterator[Finding]:
    if not _hears_itself():
        yield warning(
            "LISTEN does not work, as behind a pooler in transaction mode. Workers poll instead.",
            "Set STEPWELL_DIRECT_DATABASE_URL to lead past the pooler.",
        )
    yield fine("Notifications arrive.")


def _hears_itself() -> bool:
    with database.connect("doctor") as own:
        if not poolers.may_listen(own):
            return False
        own.execute("LISTEN stepwell_doctor")
        database.execute("SELECT pg_notify('stepwell_doctor', '')")
        return bool(list(own.notifies(timeout=_LISTEN_TEST, stop_after=1)))
