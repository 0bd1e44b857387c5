"""Activates cron triggers. Each has one scheduled action, with one wakeup at its next due time."""

import uuid
from datetime import datetime
from itertools import islice

from workflows import bus
from workflows.bus.store import recall
from workflows.db import prepared
from workflows.language.cron import Cron
from workflows.language.model import CronTrigger
from workflows.models import Firing, ScheduledAction, TriggerRule, Wakeup

WAKEUP = "schedule"
_PREVIEW = 5


class CronActivator:
    def activate(self, rule: TriggerRule, since: datetime) -> None:
        """Creates or updates the scheduled action. It keeps its next due time unless the cron line changed."""
        trigger = CronTrigger.model_validate(rule.definition)
        cron = Cron(trigger.cron, trigger.timezone)
        action = _lock(rule) or ScheduledAction(tenant_id=rule.tenant_id, rule=rule, next_at=cron.following(since))
        if action.pk:
            recall([action.wakeup])
        if action.pk and (action.cron, action.timezone) != (trigger.cron, trigger.timezone):
            _change_times(action, cron, since)
        action.cron, action.timezone = trigger.cron, trigger.timezone
        plan(action)

    def deactivate(self, rule: TriggerRule) -> None:
        if action := _lock(rule):
            recall([action.wakeup])
            action.delete()

    def is_live(self, rule: TriggerRule) -> bool:
        """Checks in one statement, because a firing can replace the wakeup at any moment."""
        trigger = CronTrigger.model_validate(rule.definition)
        actions = ScheduledAction.objects.of(rule.tenant_id).filter(rule=rule)
        wakeups = Wakeup.objects.of(rule.tenant_id).values("id")
        return actions.filter(cron=trigger.cron, timezone=trigger.timezone, wakeup__in=wakeups).exists()


def plan(action: ScheduledAction) -> None:
    """Saves the action with a new wakeup, which makes any earlier one stale."""
    action.wakeup = uuid.uuid4()
    if action.pk:
        prepared.update(action, "cron", "timezone", "next_at", "wakeup", "last_run")
    else:
        action.save()
    bus.schedule(bus.Wakeup(id=action.wakeup, kind=WAKEUP, tenant_id=action.tenant_id, due_at=action.next_at))


def skip(rule: TriggerRule, instant: datetime, reason: str, detail: str) -> Firing:
    return firing(rule, instant, outcome=Firing.Outcome.SKIPPED, reason=reason, detail=detail)


def extend(skipped: Firing, action: ScheduledAction, last: datetime) -> Firing:
    """Lets one record stand for all of the action's instants up to `last`."""
    if last > skipped.scheduled_at:
        skipped.through, skipped.cron, skipped.timezone = last, action.cron, action.timezone
    return skipped


def firing(rule: TriggerRule, instant: datetime, **fate: object) -> Firing:
    return Firing(
        tenant_id=rule.tenant_id, workflow_id=rule.workflow_id, trigger=rule.slug, scheduled_at=instant, **fate
    )


def record(skips: list[Firing]) -> None:
    """Records a firing, unless an earlier version has already recorded one for that time."""
    Firing.objects.bulk_create(skips, ignore_conflicts=True)


def upcoming(rule: TriggerRule, now: datetime) -> list[datetime]:
    """The next due times of an active cron trigger, or none for any other."""
    action = getattr(rule, "schedule", None)
    return list(islice(Cron(action.cron, action.timezone).after(now), _PREVIEW)) if action else []


def _lock(rule: TriggerRule) -> ScheduledAction | None:
    """Locks the scheduled action, which waits for a firing that is under way."""
    return ScheduledAction.objects.of(rule.tenant_id).select_for_update().filter(rule=rule).first()


def _change_times(action: ScheduledAction, cron: Cron, since: datetime) -> None:
    """Moves to a new cron line. A time that was already due still fires if the new line includes it."""
    if action.next_at > since:
        action.next_at = cron.following(since)
    elif not cron.plans(action.next_at):
        last = Cron(action.cron, action.timezone).latest(action.next_at, since)
        detail = "A version with other times was published before a worker got to it."
        record([extend(skip(action.rule, action.next_at, "replaced", detail), action, last)])
        action.next_at = cron.following(since)
