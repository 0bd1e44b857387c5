"""Subscriptions: each ingress's address, and how each receiver is doing."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from connectors.admin import deliveries
from connectors.models import Connection, Direction, Subscription
from connectors.webhooks import outbox, replay, subscriptions
from workflows.admin.actions import Action
from workflows.admin.base import Tab
from workflows.admin.list_action import ListWithAction
from workflows.admin.site import member_of, site
from workflows.models import Access, Member
from workflows.queries.dashboard import Count
from workflows.templatetags.portal import badge, moment

_LIST = "admin:connectors_subscription_changelist"


class NewForm(forms.Form):
    connection = forms.ChoiceField(help_text="A webhook connection that has a URL.")
    events = forms.CharField(
        initial="run.completed run.failed",
        max_length=2_000,
        help_text=f"Separated by spaces, with * as a wildcard: {', '.join(outbox.EVENTS)}.",
    )


def _create(member: Member, request: HttpRequest, form: dict[str, Any]) -> str:
    created = subscriptions.create(member.tenant_id, form["connection"], form["events"].split(), member.username)
    return reverse("admin:connectors_subscription_change", args=[created.id])


def _switch(name: str, explanation: str, *, active: bool) -> Action:
    return Action(
        name,
        explanation,
        lambda member, row, form: subscriptions.change(row, member.username, active=active, reason=form["reason"]),
        lambda row: row.direction == Direction.OUTBOUND and row.active != active,
        access=Access.ADMIN,
    )


class _HealthFilter(admin.SimpleListFilter):
    title = parameter_name = "receiver"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("failing", "Failing")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.exclude(failing_since=None) if self.value() else queryset


@admin.register(Subscription, site=site)
class SubscriptionAdmin(ListWithAction):
    tab = Tab("connectors.connection", 10)
    page_template = "connectors/subscription.html"
    ordering = ["-id"]
    list_display = ["__str__", "state", "direction", "event_types", "last_delivery"]
    list_filter = ["direction", "active", _HealthFilter]
    list_action = Action(
        "subscribe-a-receiver",
        "Stepwell sends it these events from now on. To receive events, publish a workflow with an event trigger.",
        _create,
        form=NewForm,
        access=Access.ADMIN,
    )
    row_actions = (
        _switch(
            "enable", "The held deliveries are sent, oldest first. Replay the failed ones afterwards.", active=True
        ),
        _switch("disable", "Its deliveries are held until it is enabled again.", active=False),
        Action(
            "delete",
            "Its deliveries stay, and those that are pending or held fail.",
            lambda member, row, form: subscriptions.delete(row, member.username, form["reason"]),
            lambda row: row.direction == Direction.OUTBOUND,
            access=Access.ADMIN,
            dangerous=True,
        ),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subscription]:
        return super().get_queryset(request).filter(deleted_at=None)

    @admin.display(description="Status")
    def state(self, row: Subscription) -> str:
        if row.failing_since:
            return badge("failing" if row.active else "disabled", "failed")
        return badge("active", "published") if row.active else badge("inactive")

    @admin.display(description="Events")
    def event_types(self, row: Subscription) -> str:
        return ", ".join(row.events)

    @admin.display(description="Last delivery")
    def last_delivery(self, row: Subscription) -> str:
        return moment(row.last_delivery_at)

    def prepare(self, form: Any, tenant: str) -> None:
        receivers = Connection.objects.of(tenant).filter(connector=outbox.CONNECTOR).order_by("name")
        form.fields["connection"].choices = [(each.name, each.name) for each in receivers if each.config.get("url")]

    def after_action(self, row: Subscription) -> str:
        deleted = Subscription.objects.of(row.tenant_id).filter(id=row.id).exclude(deleted_at=None).exists()
        return reverse(_LIST) if deleted else super().after_action(row)

    def page_context(self, request: HttpRequest, row: Subscription) -> dict[str, Any]:
        own = row.deliveries.filter(tenant=row.tenant_id)
        backlog = own.filter(status__in=replay.UNFINISHED).order_by("id").values_list("received_at", flat=True)
        return {
            "state": self.state(row),
            "deliveries": deliveries.table(own),
            "held": Count.of(own.filter(status="held")),
            "backlog_since": backlog.first() if member_of(request).may(Access.OPERATOR) else None,
        }
