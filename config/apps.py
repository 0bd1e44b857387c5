"""Imports the users' modules once every app has registered its handlers, since a module may start a run on import."""

from django.apps import AppConfig


class LastConfig(AppConfig):
    name = "config"
    defers_modules = False  # a supervisor forks its children first, so that they share the memory of Stepwell's code

    def ready(self) -> None:
        from workflows.calls import modules
        from workflows.runtime import transition
        from workflows.telemetry import setup

        transition.require_effect_handlers()
        if not self.defers_modules:
            modules.load()
        setup.install()
