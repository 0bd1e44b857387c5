"""This app's pages in the portal."""

from connectors.admin import connections, deliveries, registry, subscriptions

__all__ = ["connections", "deliveries", "registry", "subscriptions"]
