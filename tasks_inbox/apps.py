"""Registers the handlers for the engine's task effects when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class TasksInboxConfig(AppConfig):
    name = "tasks_inbox"
    verbose_name = "Tasks"

    def ready(self) -> None:
        import_module("tasks_inbox.effects")
