"""The list of runs."""

from typing import Any

from django.contrib import admin
from django.db.models import Case, OuterRef, Subquery, When
from django.http import HttpRequest, QueryDict
from django.utils.html import format_html

from workflows.admin.actions import Action
from workflows.admin.base import TenantAdmin, status_column, time_column
from workflows.admin.operations import bulk_form
from workflows.admin.site import WORK, Menu
from workflows.language.problems import printable
from workflows.models import Incident, Run
from workflows.queries.runs import RunFilter
from workflows.templatetags.portal import short, took

_MOST_WAITS = 3
_INCIDENTS = Incident.objects.filter(run=OuterRef("id")).exclude(status="resolved").order_by("-id")
_EXPORTED = ("id", "workflow", "version", "project", "status", "business_key", "business_parts", "waiting_on", "error")


class RunList(TenantAdmin):
    queryset = Run.objects.annotate(
        stopped_by=Case(When(status="incident", then=Subquery(_INCIDENTS.values("error")[:1])))
    )
    menu = Menu(WORK, 10, "conversion_path")
    ordering = ["-id"]
    list_display = ["case", "state", "workflow_and_version", "parts", "now", "started", "duration"]
    state = status_column()
    started = time_column("created_at", "Started")
    filterset = RunFilter
    offered_filters = ("status", "workflow", "created_after", "ended_after", "waiting_at", "version", "project")
    search_help_text = "Id, business key or part"
    exported = {name: name for name in (*_EXPORTED, "started_by", "created_at", "ended_at")} | {"parent": "parent_id"}

    def list_buttons(self, request: HttpRequest, filters: QueryDict) -> list[tuple[Action, str]]:
        return bulk_form.list_buttons(request, "runs", filters)

    @admin.display(description="Run")
    def case(self, run: Run) -> str:
        return printable(run.business_key or short(run.id), 40)

    @admin.display(description="Reference")
    def parts(self, run: Run) -> str:
        return printable(", ".join((run.business_parts or {}).values()), 40)

    @admin.display(description="Workflow")
    def workflow_and_version(self, run: Run) -> str:
        return format_html('{} <span class="sw-faint">v{}</span>', run.workflow, run.version)

    @admin.display(description="Where and why")
    def now(self, run: Any) -> str:
        if error := run.error or run.stopped_by:
            return printable(": ".join(filter(None, (error.get("step"), error["message"]))), 100)
        waits = list(dict.fromkeys(f"{wait['step'] or 'start'} ({wait['reason']})" for wait in run.waiting_on))
        return ", ".join(waits[:_MOST_WAITS]) + (", …" if len(waits) > _MOST_WAITS else "")

    @admin.display(description="Took")
    def duration(self, run: Run) -> str:
        return took(run.created_at, run.ended_at)
