"""The REST resources of this app."""

from connectors.api import connections, deliveries, registry, subscriptions
from workflows.api.base import route

urls = route(
    {
        "connectors": registry.Connectors,
        "connections": connections.Connections,
        "subscriptions": subscriptions.Subscriptions,
        "deliveries": deliveries.Deliveries,
    }
)
