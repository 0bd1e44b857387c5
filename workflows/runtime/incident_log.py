"""A log line for each change of an incident, once it has committed."""

import logging

from django.db import transaction

from workflows.engine import effects
from workflows.runtime.transition import Transition

logger = logging.getLogger(__name__)


def log(transition: Transition, incident: effects.SaveIncident) -> None:
    about = {
        "tenant": transition.run.tenant,
        "run": str(transition.run.id),
        "step": incident.step,
        "incident": str(incident.id),
    }
    level = logging.WARNING if incident.status == "open" else logging.INFO
    words = (
        "The incident `%s` at `%s` of `%s` is %s.",
        incident.error.code,
        incident.step,
        transition.run.workflow,
        incident.status,
    )
    transaction.on_commit(lambda: logger.log(level, *words, extra=about))
