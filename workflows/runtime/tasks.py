"""The Celery task that every wakeup arrives as."""

from collections.abc import Callable
from typing import Any

from celery import shared_task

from workflows.bus import Claim, dispatch
from workflows.bus.transport import WAKE_TASK


def straight_to_the_pool(task: Any, app: Any, consumer: Any, **_: Any) -> Callable[..., None]:
    """A Celery task strategy that skips the request and tracer, which quadruple Celery's CPU time for a wakeup."""

    def handle(message: Any, body: Any, ack: Callable[..., None], reject: Any, callbacks: Any) -> None:
        def run() -> None:
            try:
                task.run(message.headers["claim"])
            finally:
                message.ack()

        consumer.pool.apply_async(run, callback=lambda _: None)

    return handle


@shared_task(name=WAKE_TASK, Strategy=f"{__name__}:straight_to_the_pool")  # type: ignore[untyped-decorator]
def wake(claim: Claim) -> None:
    dispatch.deliver(claim)
