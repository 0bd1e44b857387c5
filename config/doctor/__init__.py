"""What `stepwell doctor` checks. It changes nothing, and looks at all tenants."""

from collections.abc import Iterator

from django.db import DatabaseError

from config.doctor import node, server, work
from config.doctor.findings import Check, Finding, Level, failure
from workflows.db import database, disk

CHECKS: dict[str, Check] = {
    "database": server.check_database,
    "migrations": server.check_migrations,
    "transactions": server.check_transactions,
    "listen": server.check_listen,
    "clock": node.check_clock,
    "keys": node.check_keys,
    "workers": work.check_workers,
    "tools": work.check_tools,
    "runs": work.check_runs,
}
_NEEDED_BY_THE_REST = ("database", "migrations")


def examine() -> Iterator[tuple[str, Finding]]:
    blocker = None
    for name, check in CHECKS.items():
        findings = [Finding(Level.SKIPPED, f"It needs `{blocker}` to pass.")] if blocker else findings_of(check)
        yield from ((name, finding) for finding in findings)
        if name in _NEEDED_BY_THE_REST and any(finding.level is Level.FAILED for finding in findings):
            blocker = name


def findings_of(check: Check) -> list[Finding]:
    try:
        findings = list(check())
    except (*database.UNAVAILABLE, DatabaseError) as error:
        if disk.is_full(error):
            return [failure(f"The disk is full: {' '.join(str(error).split())}", server.MAKE_ROOM)]
        remedy = "See that PostgreSQL is running, and that this node has the address, user and password for it."
        return [failure(" ".join(str(error).split()), remedy)]
    return [finding for finding in findings if finding.level is not Level.OK] or findings
