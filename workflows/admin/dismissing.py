"""The buttons that dismiss rows from the overview: one row, or all that match a list's filters."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, QueryDict

from workflows.admin import pills
from workflows.admin.actions import Action
from workflows.admin.list_action import ListWithAction
from workflows.db import database
from workflows.errors import invalid
from workflows.language.data import timestamp_text
from workflows.models import Member
from workflows.runtime import dismissal

DISMISS = Action(
    "dismiss",
    "It leaves the overview, and stays in the list.",
    lambda member, row, form: dismissal.one(row, member.username, form["reason"]),
    lambda row: row.is_unresolved,
)


class DismissingAdmin(ListWithAction):
    arisen_before: str  # the filter that spares the rows which arise after the list was shown

    @property
    def list_action(self) -> Action:  # type: ignore[override]
        explanation = f"The unresolved {self.plural} that the list showed, on all its pages, leave the overview."
        return Action("dismiss-all", explanation, self._dismiss_all)

    def list_buttons(self, request: HttpRequest, filters: QueryDict) -> list[tuple[Action, str]]:
        if filters.get("unresolved") != "true":
            return []
        before = filters.get(self.arisen_before) or timestamp_text(database.now())
        query = pills.address(filters, {self.arisen_before: [before]})
        return [(action, address + query) for action, address in super().list_buttons(request, filters)]

    def _dismiss_all(self, member: Member, request: HttpRequest, form: dict[str, Any]) -> str:
        chosen = self.filterset(request.GET, self.get_queryset(request))
        if not chosen.is_valid():
            raise invalid("filters", "The address has a value that this list cannot use.")
        count = dismissal.many(member.tenant_id, chosen.qs, request.GET.dict(), member.username, form["reason"])
        messages.success(request, f"Dismissed: {count:,}.")
        return f"{self.url_of('changelist')}?unresolved=true"
