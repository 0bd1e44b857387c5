"""What tasks add to the portal's own pages."""

from django.http import HttpRequest
from django.template.loader import render_to_string

from tasks_inbox.models import Task
from tasks_inbox.tasks import eligibility
from workflows.db import database
from workflows.models import Run

_MOST_SHOWN = 50


def run_panel(request: HttpRequest, run: Run) -> str:
    tasks = eligibility.flagged(Task.objects.of(run.tenant_id).filter(run=run), run.tenant_id, database.now())
    latest = list(tasks.defer("payload", "approves", "data").order_by("-ended_at", "-id")[: _MOST_SHOWN + 1])
    context = {"tasks": latest[:_MOST_SHOWN], "cut": len(latest) > _MOST_SHOWN}
    return render_to_string("inbox/portal/run_panel.html", context) if latest else ""
