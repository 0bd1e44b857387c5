"""The portal's first page."""

from datetime import timedelta
from typing import Any

from django.urls import reverse

from workflows import database
from workflows.admin import panels
from workflows.admin.panels import Figure
from workflows.models import DeadLetter, Incident, Run, Wakeup

_STALLED_AFTER = timedelta(seconds=30)


def context(tenant: str) -> dict[str, Any]:
    runs, run_list = Run.objects.of(tenant), reverse("admin:workflows_run_changelist")
    incidents = Incident.objects.of(tenant).filter(status="open")
    own = [
        Figure(status.capitalize(), runs.filter(status=status), f"{run_list}?status__exact={status}")
        for status in ("running", "waiting", "completed", "failed")
    ]
    own += [
        Figure(
            "Open incidents", incidents, reverse("admin:workflows_incident_changelist") + "?status__exact=open", True
        ),
        Figure("Dead letters", DeadLetter.objects.of(tenant), reverse("admin:workflows_deadletter_changelist"), True),
    ]
    return {
        "figures": [
            (figure, figure.count()) for figure in own + [each for more in panels.figures for each in more(tenant)]
        ],
        "most_counted": panels.MOST_COUNTED,
        "stalled": Wakeup.objects.of(tenant).filter(due_at__lt=database.now() - _STALLED_AFTER).exists(),
        "incidents": incidents.select_related("run").order_by("-id")[:5],
        "runs": runs.order_by("-id")[:10],
    }
