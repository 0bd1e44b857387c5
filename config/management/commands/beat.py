"""`stepwell beat`."""

import logging
import signal
import time
from contextlib import closing, suppress
from typing import Any

from django.db import connection
from kombu.exceptions import OperationalError

from config.celery import app
from config.processes import node, signal_relay
from workflows.bus import pause, presence
from workflows.calls.isolation.stop_signals import STOP_SIGNALS
from workflows.db import database
from workflows.jobs import leadership
from workflows.jobs.beat import Beat

_PAUSE = 60  # seconds; the leader's lease outlasts two of them

logger = logging.getLogger(__name__)


class Command(node.Command):
    help = "Sends the hosted jobs, such as clean-up, to the workers on their schedule. Of several, one leads."

    def handle(self, *args: Any, **options: Any) -> None:
        beat, connected = Beat(app), False
        for number in STOP_SIGNALS:
            signal.signal(number, _stop)
        signal_relay.start()
        node.prepare()
        try:
            with presence.Presence(presence.BEAT):
                while True:
                    connected = _turn(beat)
                    time.sleep(_PAUSE)
        finally:
            if connected:
                with suppress(*database.UNAVAILABLE):
                    leadership.resign(beat.name)
            node.release_connections()


def _turn(beat: Beat) -> bool:
    try:
        with closing(connection):
            if not pause.current():
                beat.run_once()
    except (*database.UNAVAILABLE, OperationalError) as error:
        logger.warning("Beat has no database, and keeps trying: %s", error)
        return False
    return True


def _stop(*_: Any) -> None:
    """Exits at once. A turn that this cuts short is rolled back as a whole."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)
