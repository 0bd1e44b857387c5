"""Brings a workflow's trigger rules in line with a release. The caller holds the workflow's lock."""

import logging
from collections.abc import Callable
from datetime import datetime

from django.db import transaction

from workflows.db import database
from workflows.errors import Refused
from workflows.language.data import JsonObject
from workflows.language.problems import printable
from workflows.models import Release, TriggerRule, Workflow
from workflows.publishing import activators

logger = logging.getLogger(__name__)


def wanted(release: Release | None) -> dict[str, JsonObject]:
    return {trigger["id"]: trigger for trigger in release.triggers} if release else {}


def switch(workflow: Workflow, release: Release | None, since: datetime) -> list[TriggerRule]:
    """Deactivates the old triggers and activates the new. Returns the release's rules, and any left active."""
    new, old = wanted(release), {rule.slug: rule for rule in workflow.triggers.all()}
    stuck = [rule for rule in old.values() if rule.slug not in new and not _remove(rule)]
    workflow.applied = release
    workflow.save(update_fields=["applied"])
    rules = [old.get(slug) or TriggerRule(tenant_id=workflow.tenant_id, workflow=workflow, slug=slug) for slug in new]
    for index, rule in enumerate(rules):
        rule.path = f"triggers[{index}]"
        _apply(rule, new[rule.slug], since)
        rule.save()
    return rules + stuck


def _remove(rule: TriggerRule) -> bool:
    if error := _deactivate(rule):
        rule.error = error
        rule.save()
    else:
        rule.delete()
    return error is None


def _apply(rule: TriggerRule, definition: JsonObject, since: datetime) -> None:
    if rule.pk and rule.definition == definition and rule.error is None and activators.of(rule).is_live(rule):
        return
    if rule.pk and rule.kind != definition["kind"] and (error := _deactivate(rule)):
        rule.error = error
        return
    rule.kind, rule.definition = definition["kind"], definition
    rule.save()
    rule.error = _attempt(rule, lambda: activators.of(rule).activate(rule, since))
    if rule.error:
        _deactivate(rule)  # or it would go on as the version before had it


def _deactivate(rule: TriggerRule) -> str | None:
    error = _attempt(rule, lambda: activators.of(rule).deactivate(rule))
    return error and f"It could not be stopped. {error}"


def _attempt(rule: TriggerRule, change: Callable[[], None]) -> str | None:
    """Runs a change under a savepoint, so that one trigger's failure spares the others. Returns the error."""
    try:
        with transaction.atomic():
            change()
    except Refused as refusal:
        return printable(refusal.message)
    except database.UNAVAILABLE:
        raise
    except Exception as error:
        logger.exception("The trigger `%s` of `%s` could not be changed.", rule.slug, rule.workflow.slug)
        return f"Stepwell failed with {type(error).__name__}. The cause is in the worker's log."
    return None
