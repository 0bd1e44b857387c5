"""The Django app, which installs `extensions.py` at start-up."""

from django.apps import AppConfig


class TasksInboxConfig(AppConfig):
    name = "tasks_inbox"
    verbose_name = "Tasks"

    def ready(self) -> None:
        from tasks_inbox import extensions  # it imports the models, which are loaded only now

        extensions.install()
