"""With CELERY_BROKER_URL, Redis or RabbitMQ carries hints: "this queue has a wakeup that is due then".

A hint says what a notification says, and reaches workers that cannot LISTEN. The row stays in PostgreSQL until a worker
with a free slot claims it, and workers go on listening or polling, so a hint may be lost, late or repeated.

The statement that notifies also tells its own client, in a notice. So no writer of wakeups needs to know of the broker.
"""

# mypy: allow-untyped-calls
# kombu ships without most of its annotations.

import contextlib
import logging
import os
import queue
import threading
import uuid
import weakref
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import psycopg
from django.conf import settings
from django.db import connection
from django.db.backends.signals import connection_created
from kombu.connection import Connection
from kombu.entity import Exchange, Queue
from kombu.message import Message

ANNOUNCE = "stepwell_announce" if settings.STEPWELL_BROKER_URL else "pg_notify"  # in SQL, given a channel and a time
_NOTICE = "SW001"
_MOST_WAITING = 1000
_TIMEOUT = 5
_RETRY_SECONDS = 1

logger = logging.getLogger(__name__)
_Writer = psycopg.Connection[Any]
_attached: weakref.WeakSet[_Writer] = weakref.WeakSet()


def broker() -> Connection:
    options = {"socket_connect_timeout": _TIMEOUT, "socket_timeout": _TIMEOUT, "write_timeout": _TIMEOUT}
    return Connection(
        settings.STEPWELL_BROKER_URL, connect_timeout=_TIMEOUT, transport_options=options | {"max_retries": 0}
    )


def _exchange(channel: str) -> Exchange:
    return Exchange(channel, "fanout", delivery_mode="transient")


def _keep(role: str, work: Callable[[Connection], None], closed: threading.Event) -> None:
    """In a thread, and with a new connection after each failure. An outage is logged once."""

    def run() -> None:
        said = False
        while not closed.is_set():
            link = broker()
            try:
                link.ensure_connection(max_retries=0)
                said = False
                work(link)
            except Exception as error:  # each broker's client has its own
                if not said:
                    logger.warning("Cannot %s hints, and work goes on without them. The broker: %s", role, error)
                said = True
            finally:
                link.collect()
            closed.wait(_RETRY_SECONDS)

    threading.Thread(target=run, name=f"{role} hints", daemon=True).start()


class Receiver:
    def __init__(self, channel: str, hear: Callable[[str], None]) -> None:
        self._channel, self._hear, self._closed = channel, hear, threading.Event()
        _keep("receive", self._receive, self._closed)

    def close(self) -> None:
        self._closed.set()

    def _receive(self, link: Connection) -> None:
        own = Queue(
            f"{self._channel}.{uuid.uuid4().hex}",
            _exchange(self._channel),
            durable=False,
            exclusive=True,
            auto_delete=True,
            max_length=_MOST_WAITING,
        )
        with link.Consumer(own, no_ack=True, on_message=self._take):
            self._hear("0")  # for those that were sent while there was no connection
            while not self._closed.is_set():
                try:
                    link.drain_events(timeout=_TIMEOUT)
                except TimeoutError:
                    continue

    def _take(self, message: Message) -> None:
        self._hear(message.body.decode(errors="replace") if isinstance(message.body, bytes) else message.body)


class _Sender:
    """A thread of its own, so that no request and no transition ever waits for the broker."""

    def __init__(self) -> None:
        self._waiting: queue.Queue[tuple[str, str, _Writer | None]] = queue.Queue(_MOST_WAITING)
        _keep("send", self._send, threading.Event())

    def add(self, channel: str, due: str, busy: _Writer | None = None) -> None:
        with contextlib.suppress(queue.Full):
            self._waiting.put_nowait((channel, due, busy))

    def _send(self, link: Connection) -> None:
        producer = link.Producer()
        while True:
            channel, due, busy = self._waiting.get()
            if busy and busy.lock.acquire(timeout=_RETRY_SECONDS):  # psycopg holds it until the statement has committed
                busy.lock.release()
            exchange = _exchange(channel)
            producer.publish(due, exchange=exchange, declare=[exchange], content_type="text/plain")


@cache
def _sender(process: int) -> _Sender:
    """A forked process has no threads, so each has its own."""
    return _Sender()


def _note(writer: Callable[[], _Writer | None], notice: psycopg.errors.Diagnostic) -> None:
    if notice.sqlstate == _NOTICE:
        send = partial(_sender(os.getpid()).add, str(notice.message_primary), str(notice.message_detail))
        if connection.in_atomic_block:
            connection.on_commit(send)
        else:
            send(writer())


def _attach(connection: Any, **_: Any) -> None:
    if (writer := connection.connection) not in _attached:
        _attached.add(writer)
        writer.add_notice_handler(partial(_note, weakref.ref(writer)))


if settings.STEPWELL_BROKER_URL:
    connection_created.connect(_attach)
