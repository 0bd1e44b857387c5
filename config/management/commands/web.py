"""`stepwell web`."""

import os
import resource
from argparse import ArgumentParser
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from importlib import import_module
from multiprocessing.util import Finalize
from typing import Any

from django.conf import settings
from granian import Granian
from granian.constants import HTTPModes, Interfaces

from config import parent_watch
from config.processes import node, signal_relay
from config.processes.supervisor import GRACE
from workflows import telemetry
from workflows.calls.isolation.stop_signals import let_forks_stop
from workflows.db import idle_timeout

_LONGEST_PAUSE = timedelta(seconds=30)  # within a transaction
_PROCESSES = min(2, os.cpu_count() or 1)  # each runs Python on one core
_OPEN_FILES, _OWN_FILES = 10_240, 128  # for each process; the first is the most that macOS gives


class Command(node.Command):
    help = "Serves the API, the portal and the inbox."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: %(default)s.")
        parser.add_argument("--port", type=node.port, default=8000, help="Default: %(default)s.")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        host = "127.0.0.1" if host == "localhost" else host
        node.require_free_port(host, port)
        import_module("config.asgi")  # once for all processes, and while the supervisor is still migrating
        node.prepare()
        node.default_public_url(port)
        if not parent_watch.supervised:
            self.stdout.write(f"Serving {settings.STEPWELL_PUBLIC_URL}")
        server = Granian(
            "config.asgi:application",
            address=host,
            port=port,
            interface=Interfaces.ASGINL,
            http=HTTPModes.http1,
            websockets=False,
            workers=_PROCESSES,
            backpressure=_most_connections(),
            respawn_failed_workers=True,
            workers_kill_timeout=GRACE,
            log_enabled=False,
        )
        signal_relay.start()
        let_forks_stop()
        server.serve(target_loader=partial(_load, os.getpid()), wrap_loader=False)


def _most_connections() -> int:
    """Raises the open-file limit, and returns how many connections fit. Each takes a socket and perhaps a file."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _OPEN_FILES if most == resource.RLIM_INFINITY else min(_OPEN_FILES, most)
    if 0 <= allowed < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most))
    return (files - _OWN_FILES) // 2


def _load(master: int) -> Callable[..., Any]:
    parent_watch.follow(master)
    idle_timeout.limit_transactions(_LONGEST_PAUSE)
    if telemetry.tracer:
        Finalize(None, telemetry.tracer.flush, exitpriority=0)  # this process runs no `atexit` handlers
    from config.asgi import application

    return application
