"""The list of workflows, and a workflow's page."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from workflows import diagrams
from workflows.admin.base import TenantAdmin
from workflows.admin.site import DESIGN, Menu, site
from workflows.models import Run, Workflow
from workflows.publishing import versions
from workflows.templatetags.portal import badge, moment


@admin.register(Workflow, site=site)
class WorkflowAdmin(TenantAdmin):
    menu = Menu(DESIGN, 10, "account_tree")
    page_template = "portal/workflow.html"
    ordering = ["slug"]
    list_display = ["slug", "name", "state", "live_version", "version", "changed"]
    list_filter = ["status"]
    search_fields = ["slug", "name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        return super().get_queryset(request).filter(deleted_at=None).select_related("published").defer("definition")

    @admin.display(description="Status")
    def state(self, workflow: Workflow) -> str:
        return badge(workflow.status)

    @admin.display(description="Published version")
    def live_version(self, workflow: Workflow) -> int | None:
        return workflow.published.number if workflow.published else None

    @admin.display(description="Changed")
    def changed(self, workflow: Workflow) -> str:
        return moment(workflow.updated_at)

    def page_context(self, request: HttpRequest, row: Workflow) -> dict[str, Any]:
        shown = versions.find(row, row.published.number if row.published else None)
        return {
            "workflow": row,
            "shown": shown,
            "diagram": diagrams.of_version(shown),
            "versions": row.versions.defer("definition", "source").order_by("-number")[:20],
            "runs": Run.objects.of(row.tenant_id).filter(workflow=row.slug).order_by("-id")[:10],
        }
