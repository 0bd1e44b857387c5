"""What a worker and one of its tool processes say to each other."""

import pickle
import socket
from typing import Any

from msgspec import Struct

from workflows.engine.effects import Call
from workflows.language.data import Json

IS_CANCELLED = "Is it cancelled?"  # a tool process may ask this any number of times before it gives its result


class Request(Struct):
    """One attempt to make."""

    tool: str
    call: Call
    input: Json
    context: tuple[str, int, str, str, str | None]  # the first fields of a `Context`
    log_fields: dict[str, Json]
    trace: Json


class Channel:
    """Carries objects over a socket. Once the other side has gone, both methods raise one of `CLOSED`."""

    CLOSED = (EOFError, OSError, pickle.UnpicklingError)

    def __init__(self, link: socket.socket) -> None:
        self.socket, self._reader = link, link.makefile("rb")

    def send(self, message: object) -> None:
        self.socket.sendall(pickle.dumps(message))

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
        self.socket.close()
