"""What operators do to runs: cancel, terminate, pause and resume, and retry, skip or fail an incident."""

from uuid import UUID

from django.db import transaction

from workflows.access import audit
from workflows.bus import dead_letters
from workflows.engine import events
from workflows.errors import NotFound, invalid
from workflows.models import DeadLetter, Incident
from workflows.runtime.store import Cause
from workflows.runtime.transition import locked


def give(tenant: str, run_id: UUID, order: events.Order, actor: str | None) -> None:
    with locked(tenant, run_id, Cause(actor)) as t:
        if t.apply(order):
            audit.record(tenant, actor, str(order.__struct_config__.tag), f"run {run_id}", reason=order.reason)


def repair(tenant: str, order: events.Repair, actor: str | None) -> None:
    for key in order.state if isinstance(order, events.Retry) else ():
        if not (key.isascii() and key.isidentifier()):
            raise invalid("state", f"`{key}` cannot be a state key: it is not an identifier.")
    run_id = Incident.objects.of(tenant).filter(id=order.incident).values_list("run", flat=True).first()
    if run_id is None:
        raise NotFound(f"There is no incident {order.incident}.")
    give(tenant, run_id, order, actor)


@transaction.atomic
def replay(tenant: str, letter_id: UUID, actor: str | None, reason: str | None) -> DeadLetter:
    letter = dead_letters.replay(tenant, letter_id)
    audit.record(tenant, actor, "dead_letter.replayed", f"{letter.kind} wakeup {letter_id}", reason=reason)
    return letter
