"""Finds out how requeued rows ended. A worker does their work later, so requeuing alone is no outcome."""

from collections.abc import Iterator

from django.db.models import Exists, IntegerField, OuterRef, QuerySet, Subquery, TextField, UUIDField

from workflows.bulk.kinds import Outcome
from workflows.db.prepared import Given, Query
from workflows.models import DeadLetter, Event, Incident, Run, Wakeup
from workflows.models.bulk import BulkItem

_MOST_AT_ONCE = 200
_SUCCEEDED = Outcome("succeeded")
_GONE = Outcome("skipped", "deleted", "Its run has been deleted.")
_OUTCOME_EVENTS = ("incident.opened", "incident.resolved", "step.failed", "step.timed_out", "step.withdrawn")
_later = Query(
    Event.objects.of(Given("tenant", TextField()))
    .filter(run_id=Given("run", UUIDField()), sequence__gt=Given("after", IntegerField()), type__in=_OUTCOME_EVENTS)
    .order_by("sequence")
)
_Settled = Iterator[tuple[BulkItem, Outcome]]


def of_retries(items: QuerySet[BulkItem]) -> _Settled:
    retrying = Incident.objects.filter(id=OuterRef("subject"), status="retrying")
    for item in items.filter(~Exists(retrying))[:_MOST_AT_ONCE]:
        yield item, _of_retry(item)


def _of_retry(item: BulkItem) -> Outcome:
    """Reads a retry's outcome from the history. The incident shows only its latest retry, which may be another."""
    found = {event.sequence: event for event in _later(tenant=item.tenant_id, run=item.run_id, after=item.sequence)}
    change = next((event for event in found.values() if event.data.get("incident") == str(item.subject)), None)
    if change is None:
        return _GONE
    if change.type == "incident.opened":
        return Outcome("failed_again", change.data["error"]["code"], "The incident is open again.")
    ending = found.get(change.sequence + 1)
    ending = ending if ending and ending.step == change.step else None
    if ending and ending.type in ("step.failed", "step.timed_out"):
        return Outcome(
            "failed_again", ending.data.get("error", {}).get("code"), "The step failed, and the run went on."
        )
    if ending and ending.type == "step.withdrawn":
        return Outcome("skipped", "withdrawn", "The step was withdrawn before its retry ended.")
    return _SUCCEEDED


def of_cancellations(items: QuerySet[BulkItem]) -> _Settled:
    run = Run.objects.filter(id=OuterRef("subject"))
    settled = items.filter(~Exists(run.filter(ended_at=None).exclude(status="incident")))
    for item in settled.annotate(status=Subquery(run.values("status")))[:_MOST_AT_ONCE]:
        if item.status == "incident":
            yield item, Outcome("failed_again", "incident", "An undo has failed, or a call is in doubt.")
        else:
            yield item, _SUCCEEDED if item.status else _GONE


def of_replays(items: QuerySet[BulkItem]) -> _Settled:
    settled = items.filter(~Exists(Wakeup.objects.filter(id=OuterRef("subject"))))
    for item in settled.annotate(dead=Exists(DeadLetter.objects.filter(id=OuterRef("subject"))))[:_MOST_AT_ONCE]:
        yield item, Outcome("failed_again", "dead_letter", "It is a dead letter again.") if item.dead else _SUCCEEDED
