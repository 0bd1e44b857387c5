"""Registers the handlers of wakeups and effects, and imports the users' modules, when Django starts."""

from importlib import import_module

from django.apps import AppConfig

_REGISTERING = (
    *(f"runtime.{name}" for name in ("answers", "calls", "children", "signals", "timers")),
    "access.case_parts",
    "publishing.applier",
    "publishing.firing",
    "jobs.runs",
)


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        from workflows import modules

        for name in _REGISTERING:
            import_module(f"workflows.{name}")
        modules.load()
