"""What connectors and webhooks plug into the engine and the portal."""

from connectors import throttle
from connectors.webhooks import health, intake, outbox, processing, sending
from workflows.bus import dispatch
from workflows.runtime import transition


def install() -> None:
    dispatch.handlers |= {
        "connection_turn": throttle.take_turn,
        intake.WAKEUP: processing.handle,
        outbox.WAKEUP: sending.handle,
        health.MAIL_WAKEUP: health.mail_member,
    }
    transition.watch(outbox.WATCHER)
