"""Pausing the whole installation, as after a restore: requests are served and kept, but no worker takes any work."""

import logging
import threading
from collections.abc import Callable

from django.db import transaction

from workflows import database
from workflows.bus import presence
from workflows.models.bus import Pause

logger = logging.getLogger(__name__)


def current() -> Pause | None:
    return Pause.objects.first()


@transaction.atomic
def begin(reason: str) -> bool:
    """Tells whether this changed anything."""
    _tell_workers()
    return Pause.objects.get_or_create(defaults={"reason": reason})[1]


@transaction.atomic
def lift() -> bool:
    _tell_workers()
    return bool(Pause.objects.all().delete()[0])


def _tell_workers() -> None:
    database.execute("SELECT pg_notify(%(channel)s, '')", {"channel": presence.CHANNEL})


class Watch:
    """A worker's view. It may begin once the database has said that nothing is paused, and is told if that changes."""

    def __init__(self, on_pause: Callable[[], None]) -> None:
        self.may_work = threading.Event()
        self._on_pause, self._said = on_pause, False

    def look(self, connection: presence.Connection) -> None:
        if not connection.execute("SELECT FROM workflows_pause").rowcount:
            self.may_work.set()
        elif not self._said:
            self._said = not self.may_work.is_set()
            logger.warning("Everything is paused, so this worker takes no work until `stepwell resume`.")
            if self.may_work.is_set():
                self._on_pause()
