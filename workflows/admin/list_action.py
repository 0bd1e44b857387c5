"""A list with a button and a form of its own, which acts on no particular row."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path

from workflows.admin.actions import Action
from workflows.admin.base import TenantAdmin
from workflows.admin.site import member_of, require
from workflows.errors import Invalid, Refused


class ListWithAction(TenantAdmin):
    list_action: Action  # its `perform` is given the request in place of a row, and returns the address to go to

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self._act_on_list)
        return [path(f"{self.list_action.name}/", view), *super().get_urls()]

    def list_buttons(self, request: HttpRequest, filters: QueryDict) -> list[tuple[Action, str]]:
        address = f"{self.url_of('changelist')}{self.list_action.name}/"
        return [(self.list_action, address)] if member_of(request).may(self.list_action.access) else []

    def prepare(self, form: Any, tenant: str) -> None:
        """Fills in the choices that depend on the tenant."""

    def _act_on_list(self, request: HttpRequest) -> HttpResponse:
        action, member = self.list_action, require(request, self.list_action.access)
        form = action.form(request.POST if request.method == "POST" else None, initial=request.GET.dict())
        self.prepare(form, member.tenant_id)
        try:
            if form.is_valid():
                return redirect(str(action.perform(member, request, form.cleaned_data)))
        except (Invalid, Refused) as refusal:
            form.add_error(None, str(refusal))
        return self.render(
            request, "portal/action.html", None, action=action, form=form, back=self.url_of("changelist")
        )
