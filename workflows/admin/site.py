"""The admin site, which authorises by membership and not by Django's permissions."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from unfold.sites import UnfoldAdminSite

from workflows.access import sessions
from workflows.admin import assets
from workflows.admin.home import overview, searching
from workflows.models import Access, Member

WORK, DESIGN, SYSTEM = SECTIONS = ("", "Design", "System")


@dataclass(frozen=True)
class Menu:
    """A list's place in the sidebar."""

    section: str
    order: int
    icon: str  # a Material Symbols name


def member_of(request: HttpRequest) -> Member:
    """The signed-in member. Call it only after the portal has checked the request."""
    member = sessions.member(request)
    assert member
    return member


class Portal(UnfoldAdminSite):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.disable_action("delete_selected")
        self.links = [  # menu entries that are no model's list: place, title and URL name
            (Menu(WORK, 0, "space_dashboard"), "Overview", "admin:index"),
            (Menu(SYSTEM, 1, "pending_actions"), "Queues", "admin:workflows_wakeup_changelist"),
            (Menu(SYSTEM, 40, "mop"), "Jobs", "admin:workflows_jobrun_changelist"),
            (Menu(SYSTEM, 99, "api"), "API reference", "api-docs"),
        ]

    def extra_urls(self) -> list[URLPattern]:
        return [
            path("expressions.js", assets.expressions, name="expressions"),
            path("colours.css", assets.colours, name="colours"),
        ]

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        return context | {
            "colors": None,  # they are in a style sheet instead of the page
            "templates": {"navigation": "portal/navigation.html"},
        }

    def has_permission(self, request: HttpRequest) -> bool:
        member = sessions.member(request)
        return member is not None and member.may(Access.VIEWER)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied("The portal needs the access level `viewer`. Your tasks are in the inbox.")
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Redirects to the shared password page, which is throttled and audited."""
        return redirect("password")

    password_change_done = password_change

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return overview.page(request, member_of(request).tenant_id, self.each_context(request))

    def search(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return searching.page(request, member_of(request).tenant_id, self.each_context(request))

    def _get_is_active(self, request: HttpRequest, link: str, is_tab: bool = False) -> bool:
        """Also highlights a list's sidebar entry while one of its tabs is open."""
        for model, admin in self._registry.items():
            tab, meta = getattr(admin, "tab", None), model._meta
            if tab and request.path.startswith(reverse(f"admin:{meta.app_label}_{meta.model_name}_changelist")):
                return link == reverse(f"admin:{tab.under.replace('.', '_')}_changelist")
        return bool(super()._get_is_active(request, link, is_tab))

    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        lists = [
            (
                admin.menu,
                capfirst(admin.opts.verbose_name_plural),
                f"admin:{admin.opts.app_label}_{admin.opts.model_name}_changelist",
            )
            for admin in self._registry.values()
            if getattr(admin, "menu", None) and admin.has_view_permission(request)
        ]
        entries = sorted(self.links + lists, key=lambda entry: (SECTIONS.index(entry[0].section), entry[0].order))
        return [
            {
                "title": section,
                "separator": bool(section),
                "items": self._get_navigation_items(
                    request, [{"title": title, "icon": menu.icon, "link": reverse(view)} for menu, title, view in group]
                ),
            }
            for section, group in groupby(entries, lambda entry: entry[0].section)
        ]


site = Portal()
