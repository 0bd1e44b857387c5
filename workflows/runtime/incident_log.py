"""A log line for each change of an incident, once it has committed."""

import logging

from django.db import transaction

from workflows.engine import effects
from workflows.runtime.transition import Transition

logger = logging.getLogger(__name__)


def log(transition: Transition, incident: effects.SaveIncident) -> None:
    run = transition.run
    about = {"tenant": run.tenant, "run": str(run.id), "step": incident.step, "incident": str(incident.id)}
    level = logging.WARNING if incident.status == "open" else logging.INFO
    facts = (incident.error.code, incident.step, run.workflow, incident.status)
    transaction.on_commit(lambda: logger.log(level, "The incident `%s` at `%s` of `%s` is %s.", *facts, extra=about))
