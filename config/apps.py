"""Connects the apps that may not import each other, when Django starts."""

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        from config.start_form import StartForm
        from workflows.admin import starting

        starting.schema_forms.append(StartForm)
