"""`stepwell up`."""

import http.client
from argparse import ArgumentParser
from contextlib import ExitStack, closing, suppress
from typing import Any

from django.conf import settings
from django.core.management import CommandError, call_command

from config import data_folder
from config.database.embedded import Postgres
from config.demo import history, loading
from config.management.commands import migrate
from config.management.commands.worker import start_workers
from config.processes import forks, node
from config.processes.supervisor import Supervisor
from workflows.bus import pause
from workflows.calls import modules


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


class Command(node.Command):
    help = "Migrates, then runs web, workers and beat on loopback. Without DATABASE_URL it runs its own PostgreSQL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=node.port, default=8000, help="Default: %(default)s.")
        parser.add_argument("--workers", type=count, default=1, help="How many `stepwell worker`s to run. Default: 1.")
        parser.add_argument("--demo", action="store_true", help="Load example workflows, runs and logins.")

    def handle(self, *args: Any, port: int, workers: int, **options: Any) -> None:
        supervisor = Supervisor()
        with ExitStack() as stack:
            postgres = (
                Postgres(stack.enter_context(data_folder.locked()))
                if settings.DATABASES["default"]["EMBEDDED"]
                else None
            )
            node.require_free_port("127.0.0.1", port)
            node.default_public_url(port)
            stack.callback(supervisor.stop)
            forks.start(supervisor, "web", "--port", str(port))
            for _ in range(workers):
                start_workers(supervisor)
            modules.load()
            if postgres:
                stack.callback(postgres.stop)
                postgres.start()
            stack.callback(node.release_connections)
            call_command(migration := migrate.Command(), verbosity=0, interactive=False, stdout=self.stdout)
            suggestions = logins = ""
            if options["demo"]:
                stack.enter_context(loading.running())
                suggestions, logins = loading.suggestions(), loading.logins(migration.admin_password)
            node.prepare()
            stack.callback(supervisor.stop)  # from here on, before the database and the bank that they use
            if dead := supervisor.wait_until(lambda: _is_ready(port)):
                raise CommandError(f"`stepwell {dead}` stopped while it was starting. Its error is above.")
            if not supervisor.stopping:
                forks.start(supervisor, "beat")
                self._greet(suggestions, logins, embedded=postgres is not None)
                if options["demo"]:
                    stack.enter_context(history.filling())
                supervisor.keep_alive(postgres.revive if postgres else lambda: None)
            self.stdout.write("\nStopping.")

    def _greet(self, suggestions: str, logins: str, *, embedded: bool) -> None:
        """Prints the addresses and logins last, so that they stay on a small screen."""
        url = settings.STEPWELL_PUBLIC_URL
        data = data_folder.path() if embedded else "the database in DATABASE_URL"
        self.stdout.write(
            f"{suggestions}\nStepwell is up. Ctrl-C stops it, and nothing is lost.\n\n"
            f"  Portal  {url}/admin/\n  Inbox   {url}/inbox/\n  API     {url}/api/v1/docs\n  Data    {data}\n{logins}"
        )
        if paused := pause.current():
            self.stdout.write(f"\nEverything is paused until `stepwell resume --reason TEXT`. {paused.reason}")
        node.release_connections()
        self.stdout.flush()


def _is_ready(port: int) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection("127.0.0.1", port, timeout=1)) as web,
    ):
        web.request("GET", "/readyz")
        return web.getresponse().status == http.client.OK
    return False
