"""The Django app, which installs `extensions.py` at start-up."""

from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        from connectors import extensions  # it imports the models, which are loaded only now

        extensions.install()
