"""This app's pages in the portal."""

from connectors.admin import connections, registry

__all__ = ["connections", "registry"]
