"""`stepwell beat`."""

from typing import Any

from celery import beat, platforms

from config import node
from config.celery import app


class Command(node.Command):
    help = "Sends the hosted jobs, such as clean-up, to the workers on their schedule."

    def handle(self, *args: Any, **options: Any) -> None:
        node.prepare()
        service = beat.Service(app, max_interval=app.conf.beat_max_loop_interval)
        platforms.signals.update(SIGTERM=_stop, SIGINT=_stop)
        service.start()  # it saves its schedule on the way out


def _stop(*_: Any) -> None:
    platforms.signals.ignore("SIGTERM", "SIGINT")
    raise SystemExit(0)
