"""The tables of connections, and of what travels over them."""

from connectors.models.connections import Connection

__all__ = ["Connection"]
