"""Registers the handlers for the engine's task effects, for changes of members and for mail when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class TasksInboxConfig(AppConfig):
    name = "tasks_inbox"
    verbose_name = "Tasks"

    def ready(self) -> None:
        for module in ("effects", "staffing", "mail"):
            import_module(f"tasks_inbox.{module}")
