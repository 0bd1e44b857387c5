"""Registers the handlers for task effects, changes of members and mail, and the portal pages, when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class TasksInboxConfig(AppConfig):
    name = "tasks_inbox"
    verbose_name = "Tasks"

    def ready(self) -> None:
        from tasks_inbox import extensions  # it imports the models, which are loaded only now

        extensions.install()
        for module in (
            "tasks.effects",
            "staffing.members",
            "tasks.mail",
            "tasks.case_parts",
            "tasks.approvals",
            "tasks.metrics",
            "admin",
        ):
            import_module(f"tasks_inbox.{module}")
