"""Registers the tools when Django starts."""

from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        from connectors import connections, http
        from workflows import tools
        from workflows.publishing import catalog

        tools.register("http.request", tools.Tool(http.request, error_details={"status": None}))
        catalog.connection_sources.append(connections.names)
