"""`stepwell restore`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config import data_folder
from config.database import backups
from config.processes import node


class Command(node.Command):
    help = "Makes a backup the data folder's database, with everything paused. It deletes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A file that `stepwell backup` wrote.")
        parser.add_argument("--replace", action="store_true", help="Move the folder's present database aside.")

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> None:
        manifest, aside = backups.restore(file, replace=replace)
        self.stdout.write(f"Restored the backup of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC to {data_folder.path()}.")
        if aside:
            self.stdout.write(f"What was there is now in {aside}. Delete it when you no longer need it.")
        self.stdout.write(
            "\nEverything is paused, because calls that were made after the backup would be made again.\n"
            "Start `stepwell up` and look through the open runs. Then run `stepwell resume --reason TEXT`."
        )
