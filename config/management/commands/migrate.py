"""`stepwell migrate`."""

import os
from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import connection

from config.processes import node
from workflows.access import installation
from workflows.db import database
from workflows.models import Installation


class Command(node.Command, migrate.Command):
    help = (
        "Updates the database's schema. The first time, it also creates the tenant `default` and the superuser `admin`."
    )
    admin_password: str | None = None  # if this command generated one

    def handle(self, *args: Any, **options: Any) -> None:
        connection.ensure_connection()
        if connection.pg_version < 150000:  # type: ignore[attr-defined]
            raise CommandError("Stepwell needs PostgreSQL 15 or later.")
        # Nodes that start at once take turns. The lock is a transaction's, because a pooler would keep a session's.
        with database.connect("migrate") as lock, lock.transaction():
            lock.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            lock.execute("SELECT pg_advisory_xact_lock(hashtextextended('stepwell migrate', 0))")
            if _has_tables():
                installation.check_key()
            super().handle(*args, **options)
            if _has_tables() and not (options["plan"] or options["check_unapplied"]):
                self._set_up()

    def _set_up(self) -> None:
        made_up = installation.set_up(os.environ.get("STEPWELL_ADMIN_PASSWORD"), os.environ.get("STEPWELL_ADMIN_TOKEN"))
        self.admin_password = made_up.get("password")
        if made_up:
            self.stdout.write("\nThe superuser is `admin`. This is shown only once:")
            for name, secret in made_up.items():
                self.stdout.write(f"  {name:<10}{secret}")
            self.stdout.flush()


def _has_tables() -> bool:
    return Installation._meta.db_table in connection.introspection.table_names()
