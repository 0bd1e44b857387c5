"""Fires a cron trigger that is due. Its run, its firing record and the next wakeup commit together."""

import time
from datetime import datetime, timedelta
from itertools import islice, takewhile
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, UUIDField

from workflows import bus
from workflows.db import database, prepared
from workflows.db.prepared import Given, Query
from workflows.engine import keys
from workflows.engine.machine import time_ordered_id
from workflows.errors import Invalid, Refused
from workflows.language import values
from workflows.language.cron import Cron
from workflows.language.data import timestamp_text
from workflows.language.expressions import ExpressionError, Scope
from workflows.language.model import CronTrigger
from workflows.language.problems import printable
from workflows.models import Firing, Release, Run, ScheduledAction, TriggerRule, Workflow
from workflows.models.runs import OPEN
from workflows.publishing import schedules
from workflows.runtime import releases, start
from workflows.runtime.store import Cause

_MOST_SKIPS = 100  # of one outage that get a record each; the rest share one
_BEHIND = timedelta(seconds=3)  # up to this, a worker is only busy, and fires each instant in turn
_TOO_LATE = timedelta(seconds=60)  # for `catch_up: none`, even if no later instant is due
_LONGEST_BURST = timedelta(minutes=10)  # for this long, a worker that claims without a break is only busy
_process_began = time.monotonic()

_TENANT, _ID = Given("tenant", TextField()), Given("id", UUIDField())
_woken = Query(
    ScheduledAction.objects.of(_TENANT).filter(wakeup=_ID).select_for_update(of=["self"]), related=["rule", "workflow"]
)
_release = Query(Release.objects.of(_TENANT).filter(id=_ID))
_RECORDED = """
    SELECT FROM workflows_firing WHERE workflow_id = %(workflow)s AND trigger = %(trigger)s AND scheduled_at = %(at)s
"""


@transaction.atomic
def run_once(claim: bus.Claim) -> None:
    """Starts at most one run, so that a long catch-up takes turns with all other work."""
    action = next(iter(_woken(tenant=claim.tenant_id, id=claim.id)), None)
    bus.finish(claim)
    if action is None:
        return
    rule, cron, now = action.rule, Cron(action.cron, action.timezone), database.now()
    if release := rule.workflow.published_id:
        (rule.workflow.published,) = _release(tenant=claim.tenant_id, id=release)
    policy = CronTrigger.model_validate(rule.definition).catch_up
    jumps = policy != "all" and _is_late(claim, action.next_at, now, _BEHIND)
    instant = cron.latest(action.next_at, now) if jumps else action.next_at
    schedules.record(_missed(action, cron, instant, policy))
    if policy == "none" and _is_late(claim, instant, now, _TOO_LATE):
        schedules.record([_skip_missed(rule, instant, policy)])
    elif not database.execute(_RECORDED, {"workflow": rule.workflow_id, "trigger": rule.slug, "at": instant}):
        prepared.insert(_fire(action, instant, now))
    action.next_at = cron.following(instant)
    schedules.plan(action)


def _is_late(claim: bus.Claim, instant: datetime, now: datetime, grace: timedelta) -> bool:
    """Whether the firing counts as missed. If the worker started after it was due, it does, however recently.

    The time that it has spent in line, while its worker did other work, does not count against the grace.
    """
    uptime = timedelta(seconds=time.monotonic() - _process_began)
    return (claim.busy_since or now) - instant > grace or now - instant > min(uptime, _LONGEST_BURST)


def _missed(action: ScheduledAction, cron: Cron, end: datetime, policy: str) -> list[Firing]:
    rule, first = action.rule, action.next_at
    if first >= end:
        return []
    instants = [first, *islice(takewhile(lambda instant: instant < end, cron.after(first)), _MOST_SKIPS)]
    records = [_skip_missed(rule, instant, policy) for instant in instants]
    schedules.extend(records[-1], action, cron.latest(instants[-1], end - timedelta(seconds=1)))
    return records


def _skip_missed(rule: TriggerRule, instant: datetime, policy: str) -> Firing:
    return schedules.skip(rule, instant, "missed", f"No worker got to it in time, and `catch_up` is `{policy}`.")


def _fire(action: ScheduledAction, instant: datetime, now: datetime) -> Firing:
    """Starts a run of the version that is published now, even if its publication is still pending."""
    rule = action.rule
    if (trigger := published_trigger(rule.workflow, rule.slug)) is None:
        return schedules.skip(rule, instant, "not_published", "The trigger was no longer published.")
    if trigger.overlap == "skip" and (open_run := _open_run(action)):
        return schedules.skip(rule, instant, "overlap", f"The run {open_run} was still open.")
    try:
        run = start_run(rule.workflow, trigger, instant, now)
    except (ExpressionError, Invalid, Refused) as error:
        unnamed = "expression_error" if isinstance(error, ExpressionError) else "invalid_input"
        reason = error.code if isinstance(error, Refused) else unnamed
        return schedules.firing(
            rule, instant, outcome=Firing.Outcome.REFUSED, reason=reason, detail=printable(str(error))
        )
    action.last_run = run
    return schedules.firing(rule, instant, outcome=Firing.Outcome.STARTED, run_id=run)


def published_trigger(workflow: Workflow, slug: str) -> CronTrigger | None:
    release = workflow.published
    triggers = releases.graph(workflow.tenant_id, release.id).definition.triggers if release else []
    return next((each for each in triggers if each.id == slug and isinstance(each, CronTrigger)), None)


def start_run(
    workflow: Workflow, trigger: CronTrigger, instant: datetime, now: datetime, actor: str | None = None
) -> UUID:
    tenant, release = workflow.tenant_id, workflow.published
    assert release
    loaded = releases.load(tenant, release.id, release.number)
    scope = Scope({"scheduled_at": instant, "now": now}, loaded.calendar, truncates=loaded.graph.definition.truncates)
    data = values.render(trigger.input, scope)
    cause = Cause(actor, f"trigger {trigger.id}, planned for {timestamp_text(instant)}")
    # The workflow's age tells it from one of the same name in another installation, which may call the same service.
    planned = f"{tenant}/{workflow.slug}/{timestamp_text(workflow.created_at)}/{trigger.id}"
    origin = keys.derived(time_ordered_id(instant, bytes(10)), planned)
    request = start.Request(workflow.slug, data, release.number, origin=origin)
    return start.start(tenant, request, cause).id


def _open_run(action: ScheduledAction) -> UUID | None:
    """An open run that the trigger started, or the successor of its latest run."""
    runs = Run.objects.of(action.tenant_id)
    successors = runs.values_list("continued_by", flat=True)
    while action.last_run and (successor := successors.filter(id=action.last_run).first()):
        action.last_run = successor
    own = Exists(_firings(action.rule).filter(run=OuterRef("pk"))) | Q(id=action.last_run)
    return runs.filter(own, status__in=OPEN).values_list("id", flat=True).first()


def _firings(rule: TriggerRule) -> QuerySet[Firing]:
    return Firing.objects.of(rule.tenant_id).filter(workflow=rule.workflow_id, trigger=rule.slug)
