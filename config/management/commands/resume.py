"""`stepwell resume`."""

from typing import Any

from config.management.commands import pause
from workflows.runtime import pausing


class Command(pause.Command):
    help = "Lets the workers take work again, after a restore or `stepwell pause`."

    def handle(self, *args: Any, reason: str, **options: Any) -> None:
        self.stdout.write("Work goes on." if pausing.resume("default", None, reason) else "Nothing was paused.")
