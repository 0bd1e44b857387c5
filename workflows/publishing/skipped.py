"""Lets an operator start the run of a skipped or refused firing."""

from django.db import transaction

from workflows.access import audit
from workflows.db import database
from workflows.errors import NotFound, Refused
from workflows.language.cron import Cron
from workflows.language.expressions import ExpressionError
from workflows.models import Firing
from workflows.publishing import firing, schedules


@transaction.atomic
def run(tenant: str, firing_id: int, actor: str, reason: str | None = None) -> None:
    """Starts the version that is published now, ignoring its `overlap`. Of a range, it runs the earliest firing."""
    row = Firing.objects.of(tenant).select_for_update().filter(id=firing_id).first()
    if row is None:
        raise NotFound(f"There is no firing {firing_id}.")
    if row.outcome == Firing.Outcome.STARTED:
        raise Refused("already_started", "This instant has started a run already.")
    if (trigger := firing.published_trigger(row.workflow, row.trigger)) is None:
        raise Refused("not_published", f"The trigger `{row.trigger}` is not published. Publish it, or dismiss this.")
    try:
        run_id = firing.start_run(row.workflow, trigger, row.scheduled_at, database.now(), actor)
    except ExpressionError as error:
        raise Refused("expression_error", str(error)) from None
    _keep_the_rest(row, Cron(row.cron or trigger.cron, row.timezone or trigger.timezone))
    row.outcome, row.run_id, row.detail = Firing.Outcome.STARTED, run_id, f"{actor} ran it later."
    row.reason = row.through = row.dismissed_at = row.dismissed_by = None
    row.save()
    audit.record(tenant, actor, "firing.run", f"firing {row.id}", run=str(run_id), **audit.why(reason))


def _keep_the_rest(row: Firing, cron: Cron) -> None:
    if row.through:
        rest = Firing.objects.of(row.tenant_id).get(id=row.id)
        rest.pk, rest.scheduled_at = None, min(cron.following(row.scheduled_at), row.through)
        rest.through = row.through if row.through > rest.scheduled_at else None
        schedules.record([rest])
