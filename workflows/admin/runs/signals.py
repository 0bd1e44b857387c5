"""Signals, and those that expired before any run took them."""

from django.contrib import admin
from django.urls import reverse

from workflows.admin.actions import Action
from workflows.admin.base import Tab, time_column
from workflows.admin.dismissing import DISMISS, DismissingAdmin
from workflows.admin.record_page import RecordAdmin
from workflows.admin.site import site
from workflows.models import Signal
from workflows.models.base import Now
from workflows.queries.signals import SignalFilter
from workflows.runtime import signals
from workflows.templatetags.portal import badge

_LIKE = {"taken": "completed", "expired": "failed"}


def _status(row: Signal) -> str:
    return row.status(vars(row)["now"])


@admin.register(Signal, site=site)
class SignalAdmin(DismissingAdmin, RecordAdmin):
    queryset = Signal.objects.defer("payload").annotate(now=Now())
    tab = Tab("workflows.run", 40)
    about = "A signal that is sent by key waits for a step with that name and key, until it expires."
    ordering = ["-id"]
    list_display = ["name", "key", "state", "sent", "expires"]
    more_facts = ("sent_by", "dismissed_by")
    documents = ("payload",)
    filterset = SignalFilter
    arisen_before = "expires_before"
    row_actions = (
        Action(
            "renew",
            f"It waits for a step again, for {signals.DEFAULT_TTL.days} days.",
            lambda member, row, form: signals.renew(member.tenant_id, row.id, member.username, form["reason"]),
            lambda row: _status(row) in ("expired", "dismissed"),
        ),
        DISMISS,
    )

    sent = time_column("created_at", "Sent")
    expires = time_column("expires_at", "Expires")

    @admin.display(description="Status")
    def state(self, row: Signal) -> str:
        return badge(status := _status(row), _LIKE.get(status))

    def links(self, row: Signal) -> list[tuple[str, str]]:
        return [("Its run", reverse("admin:workflows_run_change", args=[row.run_id]))] if row.run_id else []
