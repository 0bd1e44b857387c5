"""What `web`, `worker` and `beat` do before they start."""

import errno
import os
import socket
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from config import data_folder, logs, parent_watch
from workflows.access import installation
from workflows.calls import modules
from workflows.errors import Refused
from workflows.jobs import leadership, timetable
from workflows.models import Publication
from workflows.publishing import classes, reconcile


class Command(BaseCommand):
    requires_system_checks = []

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refused as refusal:
            raise CommandError(refusal.message) from None


def prepare() -> None:
    """Checks the database and publishes the workflow classes. A supervised child waits for its parent to do so."""
    if parent_watch.supervised:
        os.read(0, 1)  # until the parent is ready
        modules.load()
        settings.STEPWELL_DEMO_BANK = data_folder.read("demo-bank")
        if samples := data_folder.read("demo-runs").split():
            logs.hide_warnings(lambda run: run in samples)  # their planted failures would scroll the logins away
        return
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise CommandError("The database is not set up for this version of Stepwell. Run `stepwell migrate` first.")
    installation.check_key()
    classes.publish_changed("default", modules.load())
    reconcile.run(Publication.Reason.STARTUP)
    leadership.install()
    timetable.install()
    release_connections()


def release_connections() -> None:
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def port(text: str) -> int:
    if not 0 < int(text) < 65536:
        raise ValueError(text)
    return int(text)


def require_free_port(host: str, number: int) -> None:
    """Refuses a port that is in use, which Granian would silently share with another Granian."""
    try:
        socket.create_server((host, number), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise CommandError(f"Cannot listen on port {number} of {host}: {cause}. Choose another with --port.") from None


def default_public_url(number: int) -> None:
    """Defaults the public URL to loopback, for this process and its children."""
    if not os.environ.get("STEPWELL_PUBLIC_URL"):
        os.environ["STEPWELL_PUBLIC_URL"] = settings.STEPWELL_PUBLIC_URL = f"http://127.0.0.1:{number}"
        settings.CSRF_TRUSTED_ORIGINS = [settings.STEPWELL_PUBLIC_URL]
