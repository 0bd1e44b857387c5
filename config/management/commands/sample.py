"""`stepwell sample`."""

from argparse import ArgumentParser
from typing import Any

import urllib3
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from config.demo import webhooks
from workflows.errors import Refused
from workflows.tools import ToolError


class Command(BaseCommand):
    help = "Sends a signed sample webhook to the demo's `dispute` workflow."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("url", nargs="?", help="Where Stepwell is served. Default: STEPWELL_PUBLIC_URL.")

    def handle(self, *args: Any, url: str | None, **options: Any) -> None:
        origin = (url or settings.STEPWELL_PUBLIC_URL).rstrip("/")
        try:
            path, headers, body = webhooks.sample("default")
            reply = urllib3.request("POST", origin + path, body=body, headers=headers, retries=False, timeout=30)
        except (Refused, ToolError) as error:
            raise CommandError(error.message) from None
        except urllib3.exceptions.HTTPError:
            raise CommandError(f"Nothing answers at {origin}. Give the address that `stepwell up` printed.") from None
        shown = "".join(f"{name}: {value}\n" for name, value in headers.items())
        self.stdout.write(f"POST {origin}{path}\n{shown}\n{body.decode()}\n\n")
        if reply.status != 202:
            raise CommandError(f"It was answered with {reply.status}: {reply.data[:500].decode(errors='replace')}")
        self.stdout.write(f"Accepted. See {origin}/admin/connectors/delivery/{reply.json()['deliveries'][0]}/change/")
