"""Pausing and resuming the whole installation. No run changes: what falls due meanwhile waits, as in an outage."""

from django.db import transaction

from workflows.access import audit
from workflows.bus import presence
from workflows.db import database
from workflows.models.bus import Pause

_TARGET = "installation"


@transaction.atomic
def pause(tenant: str, actor: str | None, reason: str) -> bool:
    """Tells whether this changed anything. The tenant is the one whose audit log gets the entry."""
    _, begun = Pause.objects.get_or_create(defaults={"reason": reason})
    if begun:
        audit.record(tenant, actor, "installation.pause", _TARGET, reason=reason)
        _tell_workers()
    return begun


@transaction.atomic
def resume(tenant: str, actor: str | None, reason: str) -> bool:
    lifted = Pause.objects.select_for_update().first()
    if lifted:
        audit.record(tenant, actor, "installation.resume", _TARGET, reason=reason, paused_for=lifted.reason)
        lifted.delete()
        _tell_workers()
    return lifted is not None


def _tell_workers() -> None:
    database.execute("SELECT pg_notify(%(channel)s, '')", {"channel": presence.CHANNEL})
