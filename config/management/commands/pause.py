"""`stepwell pause`."""

from argparse import ArgumentParser
from typing import Any

from config.processes import node
from workflows.language.problems import printable
from workflows.runtime import pausing


def reason(text: str) -> str:
    if not text.strip():
        raise ValueError(text)
    return printable(text.strip(), 2_000)


class Command(node.Command):
    help = "Stops all workers from taking work, also those that start later, until `stepwell resume`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--reason", type=reason, required=True, help="It goes into the audit log.")

    def handle(self, *args: Any, reason: str, **options: Any) -> None:
        begun = pausing.pause("default", None, reason)
        self.stdout.write("Everything is paused. Calls in flight will finish." if begun else "It was paused already.")
