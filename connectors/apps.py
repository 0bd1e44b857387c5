"""Registers the tools, the event triggers and the handlers of deliveries when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        from connectors import extensions  # it imports the models, which are loaded only now

        extensions.install()
        from connectors import registry

        registry.install()
        import_module("connectors.metrics")
        for module in ("activation", "processing", "sending", "retention", "case_parts"):
            import_module(f"connectors.webhooks.{module}")
