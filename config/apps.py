"""Imports the users' modules once every app has registered its handlers, since a module may start a run on import."""

from django.apps import AppConfig


class LastConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        from workflows.calls import modules
        from workflows.runtime import transition
        from workflows.telemetry import setup

        transition.require_effect_handlers()
        modules.load()
        setup.install()
