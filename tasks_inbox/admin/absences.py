"""Absences."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from tasks_inbox.admin.editing import EditedAdmin
from tasks_inbox.models import Absence
from tasks_inbox.staffing import absences
from tasks_inbox.tasks.eligibility import active_members
from workflows.admin.actions import Action
from workflows.admin.base import Tab
from workflows.admin.site import member_of, site
from workflows.models import Access
from workflows.templatetags.portal import moment


class AbsenceForm(forms.Form):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST or None)
        members = active_members(member_of(request).tenant_id).order_by("user__username")
        people = [("", "Choose a member"), *((member.username, member.username) for member in members)]
        for name, label in (("username", "Who is away"), ("substitute", "Substitute")):
            self.fields[name] = forms.ChoiceField(label=label, choices=people)
        for name, label in (("start", "From (UTC)"), ("end", "Until (UTC)")):
            self.fields[name] = forms.DateTimeField(label=label, widget=forms.DateTimeInput({"type": "datetime-local"}))


@admin.register(Absence, site=site)
class AbsenceAdmin(EditedAdmin):
    tab = Tab("tasks_inbox.task", 10)
    page_template = "inbox/portal/absence.html"
    ordering = ["-id"]
    list_display = ["__str__", "since", "until", "recorded_by"]
    list_select_related = ["member__user", "substitute__user"]
    search_fields = ["member__user__username", "substitute__user__username"]
    write_access = Access.OPERATOR
    explanation = (
        "Meanwhile the substitute may complete the tasks that are assigned to the absent member. "
        "Because an operator records it, they need none of a task's roles. Four eyes still hold for both."
    )
    row_actions = (
        Action(
            "cancel",
            "The substitute can no longer work the absent member's tasks.",
            lambda member, absence, form: absences.cancel(member, absence),
            form=forms.Form,
            dangerous=True,
        ),
    )

    @admin.display(description="From")
    def since(self, absence: Absence) -> str:
        return moment(absence.start)

    def until(self, absence: Absence) -> str:
        return moment(absence.last_second)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = AbsenceForm(request)
        return self.edit(request, None, form, lambda: absences.record(member_of(request), **form.cleaned_data))
