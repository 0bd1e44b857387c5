"""The list of runs."""

import contextlib
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from workflows.admin import wording
from workflows.admin.base import TenantAdmin, choices_filter, workflow_ids
from workflows.admin.site import WORK, Menu
from workflows.models import Run
from workflows.templatetags.portal import badge, moment


class RunList(TenantAdmin):
    menu = Menu(WORK, 10, "conversion_path")
    ordering = ["-id"]
    list_display = ["case", "workflow_and_version", "state", "now", "started"]
    list_filter = ["status", choices_filter("workflow", workflow_ids)]
    search_fields = ["business_key"]
    search_help_text = "Business key or run id"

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
