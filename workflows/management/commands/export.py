"""`stepwell export`."""

import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from workflows.language.fields import ID_PATTERN
from workflows.publishing import remote, text


class Command(remote.Command):
    help = "Writes each of a server's workflows to ID.yaml, as its author wrote it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="Default: the current one.")
        parser.add_argument("--published", action="store_true", help="The published versions, and not the latest.")

    def handle(self, *args: Any, folder: Path, url: str, published: bool, **options: Any) -> None:
        server = remote.Server(url)
        for workflow in server.each("/workflows?status=published" if published else "/workflows"):
            name, number = workflow["id"], workflow["published_version" if published else "version"]
            if not re.fullmatch(ID_PATTERN, name):
                raise CommandError(f"The server names a workflow {name!r}, which is no id.")
            version = server.get(f"/workflows/{name}/versions/{number}")
            file = folder / f"{name}.yaml"
            _write(file, text.as_yaml(version["definition"]) if version["from_class"] else version["source"])
            self.stdout.write(f"{file}: version {number}")


def _write(file: Path, source: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(source.encode())
    except OSError as error:
        raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
