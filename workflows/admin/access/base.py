"""The base class of the lists that admins can add to: members, tokens, projects and tenants."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import password_validation
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from workflows.admin.actions import Action
from workflows.admin.base import TenantAdmin
from workflows.admin.permissions import require
from workflows.admin.site import member_of
from workflows.errors import Invalid, Refused
from workflows.models import Access
from workflows.web import repeats

_SHOWN_ONCE = (
    "That form had already issued its token, which is shown only once. If you have not copied it, revoke it and issue "
    "another."
)


def reason_field() -> forms.CharField:
    return forms.CharField(max_length=2_000, help_text="It goes into the audit log.")


def username_field(help_text: str) -> forms.CharField:
    return forms.CharField(max_length=150, validators=[UnicodeUsernameValidator()], help_text=help_text)


def existing_field() -> forms.BooleanField:
    return forms.BooleanField(
        label="This is the existing user of that name",
        required=False,
        help_text="A password or an e-mail address that another tenant's admin gave them then ends, so give a new one.",
    )


def password_field(help_text: str, *, required: bool = False) -> forms.CharField:
    return forms.CharField(
        required=required,
        empty_value=None,
        max_length=1_000,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        validators=[password_validation.validate_password],
        help_text=f"At least 12 characters. {help_text}",
    )


class Why(forms.Form):
    reason = reason_field()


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
                form.add_error(str(error.problems[0].path[0]), error.problems[0].message)
            except Refused as refusal:
                form.add_error(None, refusal.message)
        return self.render(request, "portal/action.html", None, action=action, form=form, back=back)


class AccessAdmin(FormAdmin):
    addition: Action

    def has_add_permission(self, request: HttpRequest) -> bool:
        return member_of(request).may(Access.ADMIN)

    def tabs(self, request: HttpRequest) -> list[tuple[str, str, bool]]:
        """Adds the Roles tab by hand, because roles have no model and so no admin class."""
        roles = reverse("admin:workflows_member_roles")
        (title, address, shown), *others = super().tabs(request)
        return [(title, address, shown and request.path != roles), ("Roles", roles, request.path == roles), *others]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.addition.form(request.POST if request.method == "POST" else None, initial=request.GET.dict())
        return self.form_page(
            request, self.addition, form, self._address("changelist"), lambda made: self.added(request, made)
        )

    def added(self, request: HttpRequest, made: Any) -> HttpResponse:
        messages.success(request, f"The {self.opts.verbose_name} {made} is added.")
        return redirect(self.after_action(made))

    def show_secret(self, request: HttpRequest, secret: str, **context: Any) -> HttpResponse:
        """Shows a new secret in this response. A redirect would have to store it somewhere."""
        back = self._address("changelist")
        page = self.render(request, "portal/access/new_token.html", None, secret=secret, back=back, **context)
        return repeats.acted(page, back, _SHOWN_ONCE)
