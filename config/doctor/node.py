"""Checks of this node's clock and keys."""

import time
from collections.abc import Iterator
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured

from config.doctor.findings import Finding, failure, fine, some, warning
from connectors import secrets
from connectors.models import Connection
from workflows.access import installation
from workflows.db import database
from workflows.errors import Refused
from workflows.models import Run

_TOLERANCE = timedelta(seconds=5)


def check_clock() -> Iterator[Finding]:
    latest = Run.objects.order_by("-id").values_list("created_at", flat=True).first()
    before, now, after = time.time(), database.now(), time.time()
    if latest and latest > now + _TOLERANCE:
        yield failure(
            f"The database's clock is {(latest - now).total_seconds():,.0f} s behind the start of the latest run. "
            "Timers and take-overs are late by as much.",
            "Set the clock of the database's machine, and keep it right with NTP.",
        )
    skew = max(before - now.timestamp(), now.timestamp() - after, 0)
    if skew > _TOLERANCE.total_seconds():
        yield warning(
            f"This node's clock is {skew:,.0f} s {'behind' if after < now.timestamp() else 'ahead of'} the database's. "
            "Timers follow the database's, but TLS, sign-in and logs follow the node's.",
            "Keep both right with NTP.",
        )
    yield fine(f"This node and the database agree to {skew:.1f} s.")


def check_keys() -> Iterator[Finding]:
    try:
        installation.check_key()
    except (ImproperlyConfigured, Refused):  # Django's, for an empty key
        yield failure(
            "This node does not have the secret key that the database was set up with.",
            "Set STEPWELL_SECRET_KEY to the key that the other nodes use, or to the one from the backup.",
        )
        return
    rows = Connection.objects.order_by("tenant", "name").values_list("tenant", "name", "sealed_secrets")
    if locked := [f"{tenant}/{name}" for tenant, name, sealed in rows if not _opens(sealed)]:
        yield failure(
            f"The secrets of these connections were encrypted with another key: {some(locked)}.",
            "Give that key as STEPWELL_FALLBACK_SECRET_KEY, and run `stepwell rekey`.",
        )
    yield fine("The key is the database's, and opens every connection's secrets.")


def _opens(sealed: str) -> bool:
    try:
        secrets.unseal(sealed)
    except Refused:
        return False
    return True
