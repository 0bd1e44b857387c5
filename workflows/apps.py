"""Registers the handlers of wakeups and effects when Django starts."""

from importlib import import_module

from django.apps import AppConfig

_REGISTERING = ("access.case_parts", "bulk.repairs", "bulk.migration")


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        from workflows import extensions  # it imports the models, which are loaded only now

        extensions.install()
        for name in _REGISTERING:
            import_module(f"workflows.{name}")
