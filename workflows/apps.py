"""The Django app, which installs `extensions.py` at start-up."""

from django.apps import AppConfig


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        from workflows import extensions  # it imports the models, which are loaded only now

        extensions.install()
