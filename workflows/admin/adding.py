"""Forms that belong to no row, such as the one that adds a row to a list."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from workflows.admin.actions import Action
from workflows.admin.base import TenantAdmin
from workflows.admin.site import member_of, require
from workflows.errors import Invalid, Refused


class FormAdmin(TenantAdmin):
    def form_page(
        self, request: HttpRequest, action: Action, form: forms.Form, back: str, done: Callable[[Any], HttpResponse]
    ) -> HttpResponse:
        """Shows and handles a form that belongs to no row. `done` is called with the action's result."""
        member = require(request, action.access)
        if form.is_valid():
            try:
                return done(action.perform(member, None, form.cleaned_data))
            except Invalid as error:
                problem = error.problems[0]
                field = next((str(name) for name in problem.path if name in form.fields), None)
                form.add_error(field, problem.message)
            except Refused as refusal:
                form.add_error(None, refusal.message)
        return self.render(request, "portal/action.html", None, action=action, form=form, back=back)


class AddableAdmin(FormAdmin):
    """A list with an Add button."""

    addition: Action

    def has_add_permission(self, request: HttpRequest) -> bool:
        return member_of(request).may(self.addition.access)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.addition.form(request.POST if request.method == "POST" else None, initial=request.GET.dict())
        return self.form_page(
            request, self.addition, form, self.url_of("changelist"), lambda made: self.added(request, made)
        )

    def added(self, request: HttpRequest, made: Any) -> HttpResponse:
        """The response after a successful addition. `made` is what the action returned."""
        messages.success(request, f"The {self.opts.verbose_name} {made} is added.")
        return redirect(self.after_action(made))
