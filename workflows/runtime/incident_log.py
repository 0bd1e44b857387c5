"""A log line for each change of an incident, once it has committed."""

import logging
from collections.abc import Iterable

from workflows.engine import effects
from workflows.runtime.store import StoredRun

logger = logging.getLogger(__name__)


def log(run: StoredRun, incidents: Iterable[effects.SaveIncident]) -> None:
    for incident in incidents:
        about = {"tenant": run.tenant, "run": str(run.id), "step": incident.step, "incident": str(incident.id)}
        level = logging.WARNING if incident.status == "open" else logging.INFO
        facts = (incident.error.code, incident.step, run.workflow, incident.status)
        logger.log(level, "The incident `%s` at `%s` of `%s` is %s.", *facts, extra=about)
