"""The REST resources of this app."""

from connectors.api import connections, registry
from workflows.api.base import route

urls = route({"connectors": registry.Connectors, "connections": connections.Connections})
