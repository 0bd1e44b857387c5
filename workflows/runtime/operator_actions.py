"""What operators do to runs: cancel, terminate, pause and resume, repair an incident, signal, and fire a timer."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction

from workflows.access import audit
from workflows.bus import dead_letters
from workflows.bus.store import recall
from workflows.db import database
from workflows.engine import events
from workflows.errors import NotFound, Refused, invalid
from workflows.language.data import Json
from workflows.models import DeadLetter, Run, Timer
from workflows.runtime import commit, signals
from workflows.runtime.ids import new_id
from workflows.runtime.store import Cause

# The fence keeps the planner on the primary key, even in a plan that was made while the table was small.
_RUN_OF_INCIDENT = """
    SELECT run_id FROM (SELECT run_id, tenant_id FROM workflows_incident WHERE id = %(id)s OFFSET 0) AS incident
    WHERE tenant_id = %(tenant)s
"""


def hold(tenant: str, run_id: UUID) -> int:
    """Locks the run until the transaction ends, and gives the number of its last event."""
    run = Run.objects.of(tenant).select_for_update(no_key=True).filter(id=run_id)
    for sequence in run.values_list("last_sequence", flat=True):
        return sequence
    raise NotFound(f"There is no run {run_id}.")


def hold_free(tenant: str, run_ids: Collection[UUID]) -> dict[UUID, int]:
    """Like `hold` for many runs, but it leaves out any that is locked."""
    runs = Run.objects.of(tenant).select_for_update(no_key=True, skip_locked=True).filter(id__in=run_ids)
    return dict(runs.values_list("id", "last_sequence"))


@contextmanager
def unmoved(tenant: str, run_id: UUID, last_sequence: int | None) -> Iterator[None]:
    """Opens a transaction, and refuses if the run has moved past `last_sequence`, where that is given."""
    with transaction.atomic():
        if last_sequence is not None and (actual := hold(tenant, run_id)) != last_sequence:
            message = f"The run has moved: its last event is number {actual}, not {last_sequence}. Nothing was done."
            raise Refused("run_moved", message)
        yield


def give(tenant: str, run_id: UUID, order: events.Order, actor: str | None, cause: str = "request") -> bool:
    """Tells whether the order changed anything."""
    with commit.locked(tenant, run_id, Cause(actor, cause)) as transition:
        if changed := commit.apply(transition, order):
            audit.record(tenant, actor, str(order.__struct_config__.tag), f"run {run_id}", reason=order.reason)
        return changed


def repair(tenant: str, order: events.Repair, actor: str | None, cause: str = "request") -> bool:
    require_state_keys(order.state if isinstance(order, events.Retry) else ())
    if not (found := database.execute(_RUN_OF_INCIDENT, {"tenant": tenant, "id": order.incident})):
        raise NotFound(f"There is no incident {order.incident}.")
    return give(tenant, found[0][0], order, actor, cause)


def require_state_keys(keys: Iterable[str]) -> None:
    for key in keys:
        if not (key.isascii() and key.isidentifier()):
            raise invalid("state", f"`{key}` cannot be a state key: it is not an identifier.")


def signal(
    tenant: str,
    run_id: UUID,
    name: str,
    payload: Json,
    actor: str | None,
    reason: str | None,
    cause: str = "request",
) -> UUID:
    """Sends an operator's signal. Unlike a program's, it has a reason, and is audited."""
    name = signals.checked(name, payload)
    with commit.locked(tenant, run_id, Cause(actor, cause)) as transition:
        sent = new_id(transition.now)
        commit.apply(transition, events.SignalReceived(sent, name, payload, reason=reason))
        audit.record(tenant, actor, "signal.sent", f"run {run_id}", name=name, reason=reason)
    return sent


def fire(tenant: str, timer_id: UUID, actor: str | None, reason: str | None) -> None:
    """Fires a timer as if its time had come. The run's other timers do not move."""
    timer = Timer.objects.of(tenant).filter(id=timer_id).first()
    if timer is None:
        raise NotFound(f"There is no timer {timer_id}.")
    with commit.locked(tenant, timer.run_id, Cause(actor)) as transition:
        if not commit.apply(transition, events.TimerFired(timer_id, reason)):
            raise Refused("timer_closed", "The timer has already fired, or has been cancelled.")
        recall([timer_id])  # if a worker has just claimed it, that wakeup is stale
        audit.record(tenant, actor, "timer.fired", f"run {timer.run_id}", timer=str(timer_id), reason=reason)


@transaction.atomic
def replay(tenant: str, letter_id: UUID, actor: str | None, reason: str | None) -> DeadLetter:
    letter = dead_letters.replay(tenant, letter_id)
    audit.record(tenant, actor, "dead_letter.replayed", f"{letter.kind} wakeup {letter_id}", reason=reason)
    return letter
