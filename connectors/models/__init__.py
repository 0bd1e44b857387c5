"""The tables of connections, and of what travels over them."""

from connectors.models.connections import Connection, Ticket
from connectors.models.descriptors import ConnectorDescriptor

__all__ = ["Connection", "ConnectorDescriptor", "Ticket"]
