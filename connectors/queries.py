"""Finding deliveries: their filters, and what they add to the search and the dashboard."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet
from django.urls import reverse
from django_filters import rest_framework as filters

from connectors.models import Delivery, Direction, Subscription
from connectors.models.deliveries import dedup_key
from connectors.webhooks import outbox
from workflows.queries import dashboard, search
from workflows.queries.filters import IdTimeFilter, WholeFilter, any_of, tenant_of


def with_external_id(deliveries: QuerySet[Delivery], tenant: str, external_id: str) -> QuerySet[Delivery]:
    """Finds deliveries by the sender's id. That has no index, so this searches the keys made from it."""
    ways = [*Subscription.objects.of(tenant).values_list("connector", "direction", "id")]
    ways.append((outbox.CONNECTOR, Direction.OUTBOUND, 0))
    keys = ((connector, dedup_key(direction, subscription, external_id)) for connector, direction, subscription in ways)
    beginning_with = (Q(connector=connector, dedup_key__range=(key, f"{key}z")) for connector, key in keys)
    return deliveries.filter(reduce(or_, beginning_with))


class DeliveryFilter(filters.FilterSet):  # type: ignore[misc]
    subscription = WholeFilter(min_value=1, max_value=2**63 - 1)
    status = any_of(Delivery.Status.values)
    direction = filters.ChoiceFilter(choices=Direction.choices)
    connection = filters.CharFilter()
    event_type = filters.CharFilter()
    external_id = filters.CharFilter(method="_with_external_id")
    run = filters.UUIDFilter("run_id")
    since = IdTimeFilter("received_at", "gte", label="Received")
    until = IdTimeFilter("received_at", "lt")
    q = filters.CharFilter(method="_with_external_id", help_text="The same as `external_id`.")

    def _with_external_id(self, deliveries: QuerySet[Delivery], name: str, wanted: str) -> QuerySet[Delivery]:
        return with_external_id(deliveries, tenant_of(self.queryset), wanted)


def search_hits(tenant: str, term: search.Term) -> Iterator[search.Hit]:
    deliveries = Delivery.objects.of(tenant).only("event_type", "status", "received_at", "run_id").order_by("-id")
    ways = (
        ("its id", deliveries.filter(id__in=term.ids)),
        ("the event's id", with_external_id(deliveries, tenant, term.text)),
        ("the end of its id", term.id_ends(deliveries)),
    )
    for matched, found in ways:
        for each in found[: search.MOST_HITS]:
            page = reverse("admin:connectors_delivery_change", args=[each.id])
            yield search.Hit(
                "delivery", str(each.id), str(each), matched, each.status, each.received_at, page, each.run_id
            )


def dashboard_figures(tenant: str) -> list[dashboard.Figure]:
    deliveries, by_status = Delivery.objects.of(tenant), reverse("admin:connectors_delivery_changelist") + "?status="
    failing = Subscription.objects.of(tenant).filter(deleted_at=None).exclude(failing_since=None)
    figures = (
        ("Failed deliveries", deliveries.filter(status="failed"), by_status + "failed"),
        ("Held deliveries", deliveries.filter(status="held"), by_status + "held"),
        ("Failing receivers", failing, reverse("admin:connectors_subscription_changelist") + "?receiver=failing"),
    )
    return [dashboard.Figure(title, dashboard.Count.of(rows), link) for title, rows, link in figures]
