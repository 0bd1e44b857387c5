"""The Celery task that every wakeup arrives as."""

import msgspec
from celery import shared_task

from workflows.bus import Claim, dispatch
from workflows.bus.transport import WAKE_TASK
from workflows.language.data import JsonObject


@shared_task(name=WAKE_TASK)  # type: ignore[untyped-decorator]
def wake(claim: JsonObject) -> None:
    dispatch.deliver(msgspec.convert(claim, Claim))
