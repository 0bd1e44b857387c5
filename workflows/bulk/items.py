"""One row of a bulk action: choosing it, acting on it, and learning how it ended."""

import logging
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, QuerySet

from workflows.bulk import catalog
from workflows.bulk.kinds import Outcome
from workflows.bulk.targets import TARGETS
from workflows.db import database
from workflows.errors import Invalid, NotFound, Refused
from workflows.language.problems import printable
from workflows.models.bulk import BulkAction, BulkItem
from workflows.runtime import operator_actions

_MOVED_ON = Outcome("skipped", "moved_on", "It no longer matches the filter.")
_UNCHANGED = Outcome("skipped", "unchanged", "There was nothing to do.")
_CHOOSE = """
    INSERT INTO workflows_bulkitem (bulk_id, tenant_id, subject, run_id)
    SELECT %s, %s, * FROM ({}) AS chosen
"""

logger = logging.getLogger(__name__)


def matching(bulk: BulkAction) -> QuerySet[Any]:
    """The rows that it would act on now, oldest first."""
    target = TARGETS[bulk.target]
    rows = target.matching(bulk.tenant_id, bulk.filter).filter(catalog.find(bulk.target, bulk.action).applies)
    return rows.order_by(target.oldest_first)


def subjects(bulk: BulkAction) -> QuerySet[Any, tuple[UUID, UUID | None]]:
    """The id of each row, with the id of its run."""
    rows: QuerySet[Any] = matching(bulk).annotate(its_id=F("id"), its_run=F(TARGETS[bulk.target].run_field))
    return rows.values_list("its_id", "its_run")


def choose(bulk: BulkAction) -> int:
    """Stores the rows as the action's items, inside the database. Returns their number."""
    select, parameters = subjects(bulk).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(_CHOOSE.format(select), [bulk.id, bulk.tenant_id, *parameters])
        return int(cursor.rowcount)


def act(bulk: BulkAction, item: BulkItem, wanted: QuerySet[Any]) -> None:
    """Acts on one item. An error becomes that item's outcome, and never stops the others.

    `wanted` is the result of `matching`, passed in because it costs more to build than to run.
    """
    try:
        with transaction.atomic():
            outcome = _perform(bulk, item, wanted)
    except NotFound:
        outcome = _MOVED_ON
    except Refused as refusal:
        outcome = Outcome("refused", refusal.code, refusal.message)
    except Invalid as misfit:
        outcome = Outcome("refused", "invalid_input", str(misfit))
    except database.UNAVAILABLE:
        raise
    except Exception:
        logger.exception("The bulk action %s failed on %s.", bulk.id, item.subject)
        outcome = Outcome("refused", "internal_error", "Stepwell failed. The cause is in the server's log.")
    _record(bulk, item, outcome)


def _perform(bulk: BulkAction, item: BulkItem, wanted: QuerySet[Any]) -> Outcome:
    kind = catalog.find(bulk.target, bulk.action)
    if item.run_id:
        item.sequence = operator_actions.hold(bulk.tenant_id, item.run_id)
    if not wanted.filter(id=item.subject).exists():
        return _MOVED_ON
    if not (done := kind.perform(bulk, item.subject)):
        return _UNCHANGED
    return Outcome("requeued" if kind.follow else "succeeded", detail=done if isinstance(done, str) else None)


def follow(bulk: BulkAction) -> int:
    """Records the outcomes of requeued rows that have finished. Returns their number."""
    follower = catalog.find(bulk.target, bulk.action).follow
    settled = list(follower(bulk.items.filter(outcome="requeued"))) if follower and bulk.requeued else []
    for item, outcome in settled:
        bulk.requeued -= 1
        _record(bulk, item, outcome)
    return len(settled)


def _record(bulk: BulkAction, item: BulkItem, outcome: Outcome) -> None:
    """Records an item's outcome and counts it. The caller saves the bulk action."""
    item.outcome, item.code, item.detail = outcome.name, outcome.code, outcome.detail and printable(outcome.detail)
    item.save(update_fields=["sequence", "outcome", "code", "detail"])
    setattr(bulk, outcome.name, getattr(bulk, outcome.name) + 1)
