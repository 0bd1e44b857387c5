"""Registers the handlers of wakeups and effects when Django starts."""

from importlib import import_module

from django.apps import AppConfig

_REGISTERING = (
    "access.case_parts",
    *(f"runtime.{name}" for name in ("answers", "children", "incident_log", "signals", "timers")),
    "calls.attempts",
    "publishing.applier",
    "publishing.firing",
    "jobs.runs",
    "bulk.repairs",
    "bulk.migration",
    "bulk.turns",
)


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        for name in _REGISTERING:
            import_module(f"workflows.{name}")
