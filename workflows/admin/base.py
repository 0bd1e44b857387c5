"""What all lists and pages share: the tenant's rows only, and read-only."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from workflows.admin.actions import ActionsAdmin
from workflows.admin.panels import MOST_COUNTED
from workflows.admin.site import Menu, member_of
from workflows.models import Workflow


class _BoundedPaginator(Paginator[Any]):
    @cached_property
    def count(self) -> int:
        assert isinstance(self.object_list, QuerySet)
        return self.object_list.order_by().values("pk")[:MOST_COUNTED].count()


class TenantAdmin(ActionsAdmin):
    menu: Menu | None = None
    page_template: str | None = None  # in place of the stock form; it gets `page_context`

    paginator = _BoundedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50
    list_max_show_all = 0
    sortable_by: tuple[str, ...] = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request)
        return rows.filter(tenant_id=member_of(request).tenant_id)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return bool(self.admin_site.has_permission(request))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Only the declared filters. Django would allow any column, and so a probe of one that is never shown."""
        declared = {getattr(each, "parameter_name", each) for each in self.list_filter}
        return lookup.partition("__")[0] in declared and bool(super().lookup_allowed(lookup, value, request))

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {}

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        row = self.row(request, object_id)
        if self.page_template is None:
            return super().change_view(request, object_id, *args, **kwargs)
        return self.render(
            request, self.page_template, row, buttons=self.buttons(request, row), **self.page_context(request, row)
        )


def choices_filter(
    name: str, options: Callable[[str], Iterable[str]], lookup: str | None = None
) -> type[admin.SimpleListFilter]:
    """Django's own filters would list the values of every tenant. `options` is given this one."""

    class Filter(admin.SimpleListFilter):
        title = parameter_name = name

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
            return [(option, option) for option in options(member_of(request).tenant_id)]

        def has_output(self) -> bool:
            return True

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            return queryset.filter(**{lookup or name: self.value()}) if self.value() else queryset

    return Filter


def workflow_ids(tenant: str) -> Iterable[str]:
    return Workflow.objects.of(tenant).order_by("slug").values_list("slug", flat=True)
