"""Registers the handlers for task effects, changes of members and mail, and the portal pages, when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class TasksInboxConfig(AppConfig):
    name = "tasks_inbox"
    verbose_name = "Tasks"

    def ready(self) -> None:
        for module in ("effects", "staffing", "mail", "case_parts", "approvals", "metrics", "admin"):
            import_module(f"tasks_inbox.{module}")
