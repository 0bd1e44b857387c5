"""Registers the runtime's handlers, and imports the users' modules, when Django starts."""

from importlib import import_module

from django.apps import AppConfig

_REGISTERING = ("answers", "calls", "children", "signals", "timers")


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        from workflows import modules

        for name in _REGISTERING:
            import_module(f"workflows.runtime.{name}")
        modules.load()
