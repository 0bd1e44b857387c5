"""The Prometheus metrics of connections and webhooks."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from connectors.models import Delivery, Subscription, Ticket
from workflows.metrics import Scrape, gauge


def collect(scrape: Scrape) -> Iterator[Metric]:
    for status, words in (
        ("pending", "Deliveries that are still on their way."),
        ("held", "Deliveries that wait for their subscription to be enabled."),
        ("failed", "Deliveries given up."),
    ):
        yield scrape.by_tenant(f"deliveries_{status}", words, Delivery.objects.filter(status=status))
    failing = Subscription.objects.exclude(failing_since=None)
    yield scrape.by_tenant("receivers_failing", "Subscriptions whose receiver does not take its events.", failing)
    waiting = scrape.counted(Ticket.objects.filter(state="waiting"), "connection__name")
    yield gauge(
        "calls_held_up", "Calls that wait for a paused or limited connection.", ["tenant", "connection"], waiting
    )
