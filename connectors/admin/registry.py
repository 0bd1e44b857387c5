"""The portal's pages of the installed connectors."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from connectors.models import ConnectorDescriptor
from workflows.admin.base import Tab, TenantAdmin
from workflows.admin.site import site
from workflows.language.durations import parse_timestamp
from workflows.templatetags.portal import badge

_LIKE = {"active": "completed", "deprecated": "waiting"}


@admin.register(ConnectorDescriptor, site=site)
class ConnectorAdmin(TenantAdmin):
    tab = Tab("connectors.connection", 20)
    page_template = "connectors/connector.html"
    ordering = ["connector", "-version"]
    list_display = ["provider", "name", "version", "can", "state", "certified"]
    list_filter = ["status"]
    search_fields = ["connector", "provider"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ConnectorDescriptor]:
        return ConnectorDescriptor.objects.order_by(*self.ordering)

    @admin.display(description="Id")
    def name(self, row: ConnectorDescriptor) -> str:
        return row.connector

    @admin.display(description="Capabilities")
    def can(self, row: ConnectorDescriptor) -> str:
        return ", ".join(row.capabilities)

    @admin.display(description="Status")
    def state(self, row: ConnectorDescriptor) -> str:
        return badge(row.status, _LIKE.get(row.status))

    @admin.display(description="Certification")
    def certified(self, row: ConnectorDescriptor) -> str:
        if row.certification is None:
            return badge("not run")
        return badge("passed", "completed") if row.certification["passed"] else badge("failed")

    def page_context(self, request: HttpRequest, row: ConnectorDescriptor) -> dict[str, Any]:
        at = row.certification and parse_timestamp(row.certification["at"])
        return {"state": self.state(row), "certified": self.certified(row), "certified_at": at}
