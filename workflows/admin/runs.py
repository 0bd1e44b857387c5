"""The list of runs, and a run's page."""

import contextlib
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from workflows import diagrams
from workflows.admin import panels, wording
from workflows.admin.base import Action, TenantAdmin, choices_filter, workflow_ids
from workflows.admin.site import WORK, Menu, site
from workflows.engine import events
from workflows.models import Incident, Run, Workflow
from workflows.runtime import orders, releases
from workflows.templatetags.portal import badge, moment

_MOST_STEPS, _MOST_EVENTS, _MOST_RELATED = 200, 500, 50


def _order(
    name: str, order: type[events.Order], explanation: str, applies: Callable[[Run], bool], *, dangerous: bool = False
) -> Action:
    return Action(
        name,
        explanation,
        lambda member, run, form: orders.give(member.tenant_id, run.id, order(reason=form["reason"]), member.username),
        lambda run: run.ended_at is None and applies(run),
        dangerous=dangerous,
    )


@admin.register(Run, site=site)
class RunAdmin(TenantAdmin):
    menu = Menu(WORK, 10, "conversion_path")
    page_template = "portal/run.html"
    ordering = ["-id"]
    list_display = ["case", "workflow_and_version", "state", "now", "started"]
    list_filter = ["status", choices_filter("workflow", workflow_ids)]
    search_fields = ["business_key"]
    search_help_text = "Business key or run id"
    row_actions = (
        _order(
            "pause",
            events.Pause,
            "Nothing new starts. What arrives or falls due is kept.",
            lambda run: run.status != "paused",
        ),
        _order(
            "resume",
            events.Resume,
            "The run goes on with whatever arrived meanwhile.",
            lambda run: run.status == "paused",
        ),
        _order(
            "cancel",
            events.Cancel,
            "Live steps are withdrawn, and finished steps that name a compensation are undone.",
            lambda run: True,
            dangerous=True,
        ),
        _order(
            "terminate",
            events.Terminate,
            "The run and its children end at once. Nothing is undone.",
            lambda run: True,
            dangerous=True,
        ),
    )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        """Whole values only, which the indexes can find among millions."""
        if not (term := search_term.strip()):
            return queryset, False
        found = Q(business_key=term)
        with contextlib.suppress(ValueError):
            found |= Q(id=UUID(term))
        return queryset.filter(found), False

    @admin.display(description="Run")
    def case(self, run: Run) -> str:
        return run.business_key or f"…{str(run.id)[-8:]}"

    @admin.display(description="Workflow")
    def workflow_and_version(self, run: Run) -> str:
        return format_html('{} <span class="sw-faint">v{}</span>', run.workflow, run.version)

    @admin.display(description="Status")
    def state(self, run: Run) -> str:
        return badge(run.status)

    @admin.display(description="Waiting at")
    def now(self, run: Run) -> str:
        return wording.waiting_at(run)

    @admin.display(description="Started")
    def started(self, run: Run) -> str:
        return moment(run.created_at)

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
