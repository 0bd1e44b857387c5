"""The buttons of an incident."""

import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.http import QueryDict
from msgspec import UNSET

from workflows.admin.actions import Action, JsonField, ReasonForm, RowForm
from workflows.engine import events
from workflows.language.data import JsonObject, json_text
from workflows.models import Incident
from workflows.runtime import operator_actions

_LONGEST_SHOWN = 20_000


class RetryForm(RowForm):
    """Lets an operator edit the run's state before a retry. Only the changed keys are set and recorded."""

    state = JsonField(required=False, help_text="Keys that you change or add are set before the retry. Others stay.")
    shown = JsonField(required=False, widget=forms.HiddenInput)

    def prepare(self, row: Incident, query: QueryDict) -> None:
        text = json_text(row.run.snapshot.state, indent=2)
        if len(text) > _LONGEST_SHOWN:
            text, self.fields["state"].help_text = "{}", "The state is too large to show. Give only the keys to set."
        self.initial = {"state": text, "shown": text}
        self.fields["state"].widget.attrs["rows"] = min(max(text.count("\n") + 2, 4), 18)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        state, shown = given.get("state", UNSET), given.pop("shown", UNSET)
        if isinstance(state, dict):
            given["state"] = _changed(state, shown if isinstance(shown, dict) else {})
        elif state is UNSET:
            given.pop("state", None)
        else:
            self.add_error("state", "It must be a JSON object.")
        return given


def _changed(state: JsonObject, shown: JsonObject) -> JsonObject:
    """The edited keys. Values are compared as text, because `1`, `1.0` and `True` are equal in Python."""
    return {
        key: value for key, value in state.items() if key not in shown or json.dumps(value) != json.dumps(shown[key])
    }


class SkipForm(ReasonForm):
    result = JsonField(required=False, help_text="Optional JSON. Without it, the step's `set` is left out.")


class HappenedForm(RowForm):
    result = JsonField(
        required=False,
        help_text='JSON, as the call would have given it. For an HTTP request, like {"body": {"id": "ch_1"}}.',
    )
    keep = forms.BooleanField(required=False, label="Keep it, and do not undo it")
    field_order = ["result", "keep"]

    def prepare(self, row: Incident, query: QueryDict) -> None:
        if "result" in row.error["details"]:
            self.fields["result"].help_text = "Leave it empty to use the result that the service has reported."
        if row.halts:
            del self.fields["keep"]


def _repair(
    name: str,
    order: type[events.Repair],
    explanation: str,
    form: type[forms.Form],
    applies: Callable[[Incident], bool] = lambda incident: incident.halts,
) -> Action:
    return Action(
        name,
        explanation,
        lambda member, incident, given: operator_actions.repair(
            member.tenant_id, order(incident.id, **given), member.username
        ),
        lambda incident: incident.status == "open" and applies(incident),
        form,
        dangerous=order is events.GiveUp,
        outcome="begun. The run's status shows how it ends"
        if order is events.Retry
        else "recorded"
        if name.startswith("it-")
        else "done",
    )


ACTIONS = (
    _repair(
        "it-happened",
        events.ItHappened,
        "A step that waits for this call goes on with its result. One that is over is undone, if it can be.",
        HappenedForm,
        lambda incident: incident.idempotency_key is not None,
    ),
    _repair(
        "it-did-not-happen",
        events.ItDidNotHappen,
        "Nothing is undone for this call. A step that waits for it has then simply failed, and can be retried.",
        ReasonForm,
        lambda incident: incident.idempotency_key is not None and incident.code != "late_success",
    ),
    _repair(
        "retry", events.Retry, "The step resumes where it failed. Finished calls and tasks are not repeated.", RetryForm
    ),
    _repair("skip", events.Skip, "The run goes on without this step's work.", SkipForm),
    _repair(
        "fail",
        events.GiveUp,
        "The run fails, and undoes what it can. For an undo, only that undo is given up.",
        ReasonForm,
    ),
)
