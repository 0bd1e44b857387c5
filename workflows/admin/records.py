"""Plain lists: members and the audit log."""

from django.contrib import admin

from workflows.admin.base import TenantAdmin
from workflows.admin.site import SYSTEM, Menu, site
from workflows.language.data import as_text
from workflows.language.problems import printable
from workflows.models import AuditEntry, Member
from workflows.templatetags.portal import moment


@admin.register(Member, site=site)
class MemberAdmin(TenantAdmin):
    menu = Menu(SYSTEM, 10, "group")
    ordering = ["user__username"]
    list_display = fields = ["username", "access", "role_names", "active"]
    list_display_links = None
    list_select_related = ["user"]
    list_filter = ["access", "active"]
    search_fields = ["user__username"]

    @admin.display(description="Roles")
    def role_names(self, member: Member) -> str:
        return ", ".join(member.roles)


@admin.register(AuditEntry, site=site)
class AuditAdmin(TenantAdmin):
    menu = Menu(SYSTEM, 20, "history")
    ordering = ["-id"]
    list_display = fields = ["when", "actor", "action", "target", "details"]
    list_display_links = None
    search_fields = ["=actor", "=action", "target"]

    @admin.display(description="Time")
    def when(self, entry: AuditEntry) -> str:
        return moment(entry.at)

    def details(self, entry: AuditEntry) -> str:
        return printable(
            ", ".join(f"{name}: {as_text(value)}" for name, value in entry.data.items() if value not in (None, [])), 200
        )
