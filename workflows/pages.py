"""The way in for people: one login for the portal and the inbox."""

from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import AbstractBaseUser, User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from workflows.access import members
from workflows.models import Access


class SignIn(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": _("The username or the password is wrong.")}

    def confirm_login_allowed(self, user: AbstractBaseUser) -> None:
        if not isinstance(user, User) or members.signed_in(user) is None:
            raise ValidationError(_("This account is deactivated. Ask an admin."), code="inactive")


@login_required
def home(request: HttpRequest) -> HttpResponse:
    member = members.signed_in(request.user)
    return redirect("admin:index" if member and member.may(Access.VIEWER) else "inbox:list")
