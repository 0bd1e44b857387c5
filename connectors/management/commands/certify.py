"""`stepwell certify`."""

from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from connectors import certify, registry


class Command(BaseCommand):
    help = "Checks that a connector keeps the contract, against a service on loopback, and records the result."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("connector", choices=registry.installed)

    def handle(self, *args: Any, connector: str, **options: Any) -> None:
        checks = certify.run(registry.installed[connector])["checks"]
        for check in checks:
            self.stdout.write(
                f"FAILED  {check['name']}: {check['problem']}" if check["problem"] else f"ok      {check['name']}"
            )
        if failed := sum(bool(check["problem"]) for check in checks):
            raise CommandError(f"`{connector}` failed {failed} of {len(checks)} checks.")
        self.stdout.write(f"`{connector}` passed all {len(checks)} checks.")
