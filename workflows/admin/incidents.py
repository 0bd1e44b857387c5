"""Incidents, which are read and repaired on their run's page."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from msgspec import UNSET

from workflows.admin.actions import Action, JsonField, ReasonForm
from workflows.admin.base import TenantAdmin, choices_filter, workflow_ids
from workflows.admin.site import WORK, Menu, site
from workflows.engine import events
from workflows.language.problems import printable
from workflows.models import Incident
from workflows.runtime import orders
from workflows.templatetags.portal import badge, moment


class RetryForm(ReasonForm):
    state = JsonField(required=False, label="State to set first", help_text='Optional JSON, like {"account": "main"}.')

    def clean_state(self) -> dict[str, Any]:
        state = self.cleaned_data["state"]
        if state is not UNSET and not isinstance(state, dict):
            raise forms.ValidationError("It must be a JSON object.")
        return state or {}


class SkipForm(ReasonForm):
    result = JsonField(required=False, help_text="Optional JSON. Without it, the step's `set` is left out.")


def _repair(name: str, order: type[events.Repair], explanation: str, form: type[forms.Form]) -> Action:
    return Action(
        name,
        explanation,
        lambda member, incident, given: orders.repair(member.tenant_id, order(incident.id, **given), member.username),
        lambda incident: incident.status == "open",
        form,
        dangerous=order is events.GiveUp,
    )


@admin.register(Incident, site=site)
class IncidentAdmin(TenantAdmin):
    menu = Menu(WORK, 20, "report")
    ordering = ["-id"]
    list_display = ["run", "step", "cause", "state", "opened"]
    list_select_related = ["run"]
    list_filter = ["status", choices_filter("workflow", workflow_ids, "run__workflow")]
    row_actions = (
        _repair(
            "retry",
            events.Retry,
            "The step resumes where it failed. Finished calls and tasks are not repeated.",
            RetryForm,
        ),
        _repair("skip", events.Skip, "The run goes on without this step's work.", SkipForm),
        _repair(
            "fail",
            events.GiveUp,
            "The run fails, and undoes what it can. For an undo, only that undo is given up.",
            ReasonForm,
        ),
    )

    @admin.display(description="Error")
    def cause(self, incident: Incident) -> str:
        return printable(f"{incident.code}: {incident.error['message']}", 120)

    @admin.display(description="Status")
    def state(self, incident: Incident) -> str:
        return badge(incident.status, "incident" if incident.status == "open" else None)

    @admin.display(description="Opened")
    def opened(self, incident: Incident) -> str:
        return moment(incident.opened_at)

    def after_action(self, row: Incident) -> str:
        return reverse("admin:workflows_run_change", args=[row.run_id])

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(self.after_action(self.row(request, object_id)))
