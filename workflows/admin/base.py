"""What all lists and pages share: the tenant's rows only, read-only, and actions that ask for a reason."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from msgspec import UNSET
from unfold.admin import ModelAdmin

from workflows.admin.panels import MOST_COUNTED
from workflows.admin.site import Menu, member_of
from workflows.errors import Invalid, Refused
from workflows.language import data
from workflows.language.data import Json
from workflows.models import Access, Member, Workflow


class JsonField(forms.CharField):
    """Left empty, it gives UNSET, which is not the same as `null`."""

    widget = forms.Textarea({"rows": 5, "class": "sw-code", "spellcheck": "false"})

    def clean(self, value: Any) -> Json:
        try:
            return data.parse(text) if (text := super().clean(value)) else UNSET
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=2_000, help_text="It goes into the history and the audit log.")


@dataclass(frozen=True)
class Action:
    """A button on a row's page. It leads to a form, and only that form's POST changes anything."""

    name: str
    explanation: str
    perform: Callable[[Member, Any, dict[str, Any]], object]  # given the member, the row and the form's cleaned data
    applies: Callable[[Any], bool] = lambda row: True
    form: type[forms.Form] = ReasonForm
    access: Access = Access.OPERATOR
    dangerous: bool = False

    @property
    def label(self) -> str:
        return self.name.replace("-", " ").capitalize()


class _BoundedPaginator(Paginator[Any]):
    @cached_property
    def count(self) -> int:
        assert isinstance(self.object_list, QuerySet)
        return self.object_list.order_by().values("pk")[:MOST_COUNTED].count()


class TenantAdmin(ModelAdmin):  # type: ignore[misc]
    menu: Menu | None = None
    row_actions: tuple[Action, ...] = ()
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

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}_act"
        return [
            path("<str:object_id>/do/<slug:name>/", self.admin_site.admin_view(self._act), name=name),
            *super().get_urls(),
        ]

    def row(self, request: HttpRequest, object_id: str) -> Any:
        if (found := self.get_object(request, object_id)) is None:
            raise Http404
        return found

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {}

    def after_action(self, row: Any) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", args=[row.pk])

    def buttons(self, request: HttpRequest, row: Any) -> list[tuple[Action, str]]:
        """The actions that this member can take on the row now, each with its address."""
        view = f"admin:{self.opts.app_label}_{self.opts.model_name}_act"
        possible = (
            action for action in self.row_actions if member_of(request).may(action.access) and action.applies(row)
        )
        return [(action, reverse(view, args=[row.pk, action.name])) for action in possible]

    def render(self, request: HttpRequest, template: str, row: Any, **context: Any) -> TemplateResponse:
        base = {"opts": self.opts, "original": row, "title": str(row or capfirst(self.opts.verbose_name_plural))}
        return TemplateResponse(request, template, self.admin_site.each_context(request) | base | context)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        row = self.row(request, object_id)
        if self.page_template is None:
            return super().change_view(request, object_id, *args, **kwargs)
        return self.render(
            request, self.page_template, row, buttons=self.buttons(request, row), **self.page_context(request, row)
        )

    def _act(self, request: HttpRequest, object_id: str, name: str) -> HttpResponse:
        row, member = self.row(request, object_id), member_of(request)
        action = next((action for action in self.row_actions if action.name == name), None)
        if action is None:
            raise Http404
        if not member.may(action.access):
            raise PermissionDenied(f"This needs the access level `{action.access}`.")
        form = action.form(request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                action.perform(member, row, form.cleaned_data)
            except (Invalid, Refused) as refusal:
                form.add_error(None, str(refusal))
            else:
                messages.success(request, f"{action.label}: done.")
                return redirect(self.after_action(row))
        return self.render(request, "portal/action.html", row, action=action, form=form, back=self.after_action(row))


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
