"""Workflows that are written as Python classes are saved and published when a node starts."""

import inspect
import logging
from collections.abc import Iterable
from types import ModuleType

from django.db import transaction

from workflows.db import database
from workflows.errors import Invalid, Refused
from workflows.language.classes.discovery import discover
from workflows.language.release import graph_hash
from workflows.models import Workflow, WorkflowVersion
from workflows.publishing import catalog, releases, versions
from workflows.steps import parser

_ACTOR = "(python)"  # no username can look like this
_KEEPS_ITS_FORMAT = (
    "The class of `%s` is unchanged, so it stays in format 1, where a `/` between integers drops the remainder and "
    "computed markup is not escaped. Any edit ends that: write `div(a, b)` or `unescaped(...)` where it is wanted."
)

logger = logging.getLogger(__name__)


@transaction.atomic
def publish_changed(tenant: str, modules: Iterable[ModuleType]) -> None:
    """Saves and publishes each workflow class that differs from the version last saved from a class.

    So a restart does not undo an operator's unpublish, rollback or delete. Nodes that start at once take turns.
    """
    try:
        found = discover(modules)
    except (Invalid, ValueError) as error:
        raise Refused("invalid_definition", str(error)) from None
    if not found:
        return
    database.lock_name(tenant, "classes")
    known = catalog.of(tenant)
    checked, errors = [], []
    for each in found:
        file, report = parser.check(each, known)
        lines = [f"{file}:{e.line}:{e.column}: {e.code}: {e.message}" for e in report.errors]
        if lines and report.runnable and _last_saved(tenant, each.id, "source") == inspect.getsource(each):
            logger.error("The class of `%s` has mistakes, so its stored version stays.\n%s", each.id, "\n".join(lines))
        else:
            checked.append((each, report))
            errors += lines
    if errors:
        raise Refused("invalid_definition", "\n".join(["A workflow class is invalid:", *errors]))
    for workflow_class, report in checked:
        document = report.accepted()
        if Workflow.objects.of(tenant).filter(slug=document["id"], deleted_at__isnull=False).exists():
            logger.warning("The workflow `%s` is deleted, so its class is left unpublished.", document["id"])
            continue
        saved = _last_saved(tenant, document["id"], "graph_hash")
        if saved == graph_hash(document):
            continue
        source = inspect.getsource(workflow_class)
        if saved == graph_hash(document | {"format": 1}) and _last_saved(tenant, document["id"], "source") == source:
            logger.warning(_KEEPS_ITS_FORMAT, document["id"])
            continue
        versions.store(tenant, report, source, _ACTOR, from_class=True)
        releases.publish(tenant, document["id"], None, _ACTOR)


def _last_saved(tenant: str, slug: str, field: str) -> str | None:
    saved = WorkflowVersion.objects.of(tenant).filter(workflow__slug=slug, created_by=_ACTOR)
    return saved.order_by("number").values_list(field, flat=True).last()
