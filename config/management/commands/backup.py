"""`stepwell backup`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.template.defaultfilters import filesizeformat

from config.database import backups
from config.processes import node


class Command(node.Command):
    help = "Writes the embedded database and its key to a file, whether or not `stepwell up` is running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A new file, such as stepwell.zip.")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        manifest = backups.take(file)
        self.stdout.write(f"Wrote {file} ({filesizeformat(file.stat().st_size)}).")
        self.stdout.write(
            "It holds the secret key, so keep it as you would a password."
            if manifest.holds_key
            else "It does not hold STEPWELL_SECRET_KEY. A restore needs that key, so keep it too."
        )
