"""What a worker and one of its tool processes say to each other, as lines of JSON."""

from msgspec import Struct, json

from workflows.engine.effects import Call
from workflows.engine.events import CallEnded
from workflows.language.data import Json

READY = "Ready."  # a tool process says its id, and then this, once it has imported the users' modules
IS_CANCELLED = "Is it cancelled?"  # it may ask this any number of times before it gives a result


class Request(Struct):
    """One attempt to make."""

    tool: str
    call: Call
    input: Json
    context: tuple[str, int, str, str, str | None]  # the first fields of a `Context`
    log_fields: dict[str, Json]
    trace: Json


class Answer(Struct):
    ended: CallEnded
    seconds: float  # that the tool took


from_worker = json.Decoder(Request | bool).decode
from_process = json.Decoder(int | str | Answer).decode


def line(message: object) -> bytes:
    return json.encode(message) + b"\n"
