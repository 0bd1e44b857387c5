"""A run's page."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from workflows import diagrams
from workflows.admin import panels, run_actions, wording
from workflows.admin.run_list import RunList
from workflows.admin.site import site
from workflows.models import Incident, Run, Workflow
from workflows.runtime import releases

_MOST_STEPS, _MOST_EVENTS, _MOST_RELATED = 200, 500, 50


@admin.register(Run, site=site)
class RunAdmin(RunList):
    page_template = "portal/run.html"
    row_actions = run_actions.ACTIONS

    def page_context(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        names = {step.id: step.name or step.id for step in releases.graph(row.tenant_id, row.release_id).steps.values()}
        incidents = list(row.incidents.filter(status="open").order_by("id")[:_MOST_RELATED])
        repairs = site.get_model_admin(Incident)
        steps = list(row.steps.prefetch_related("attempts").order_by("-position")[:_MOST_STEPS])[::-1]
        history = list(row.events.order_by("-sequence")[:_MOST_EVENTS])[::-1]
        return {
            "run": row,
            "parts": sorted((row.business_parts or {}).items()),
            "workflow": Workflow.objects.of(row.tenant_id).defer("definition").get(slug=row.workflow),
            "sentence": wording.situation(row, incidents, names),
            "incidents": [
                (incident, names[incident.step], repairs.buttons(request, incident)) for incident in incidents
            ],
            "diagram": diagrams.of_run(row),
            "steps": [(step, names[step.step]) for step in steps],
            "steps_cut": len(steps) == _MOST_STEPS,
            "history": [(event, wording.gist(event)) for event in history],
            "children": row.children.order_by("-id")[:_MOST_RELATED],
            "compensations": row.compensations.defer("result").order_by("-order")[:_MOST_RELATED],
            "panels": [panel(request, row) for panel in panels.run_panels],
        }
