"""`stepwell doctor`."""

from typing import Any

from django.core.management import CommandError

from config import doctor
from config.doctor.findings import Level
from config.processes import node


class Command(node.Command):
    help = "Checks this node and the installation, and says how to mend what is wrong. Exits with 1 if a check fails."

    def handle(self, *args: Any, **options: Any) -> None:
        styles = {Level.OK: self.style.SUCCESS, Level.WARNING: self.style.WARNING, Level.FAILED: self.style.ERROR}
        failed = []
        for name, finding in doctor.examine():
            self.stdout.write(f"{styles.get(finding.level, str)(f'{finding.level:<6}')}{name:<14}{finding.text}")
            if finding.remedy:
                self.stdout.write(f"{'':<20}{finding.remedy}")
            if finding.level is Level.FAILED and name not in failed:
                failed.append(name)
        if failed:
            raise CommandError(f"These checks failed: {', '.join(failed)}.")
