"""The Celery tasks."""

import msgspec
from celery import shared_task
from django.core.management import call_command

from workflows.bus import Claim, dispatch
from workflows.bus.transport import WAKE_TASK
from workflows.language.data import JsonObject
from workflows.runtime import clean_up


@shared_task(name=WAKE_TASK)  # type: ignore[untyped-decorator]
def wake(claim: JsonObject) -> None:
    dispatch.deliver(msgspec.convert(claim, Claim))


@shared_task(name="workflows.clean_up")  # type: ignore[untyped-decorator]
def clean_up_expired() -> None:
    call_command("clearsessions")
    while clean_up.run_once():
        pass
