"""Limits on what outsiders start and upload in an hour. They are counted in the database, so they hold across nodes."""

import math
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from tasks_inbox.models import GuestUse
from workflows.db import database
from workflows.errors import Refused

_WINDOW = timedelta(hours=1)


class TooMany(Refused):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = math.ceil(wait.total_seconds())
        message = _("Too much has been sent here just now, so this was not taken. Try again in %(minutes)d min.")
        super().__init__("rate_limited", message % {"minutes": math.ceil(self.seconds / 60)})


@transaction.atomic
def spend(tenant: str, subject: str, address: str, per_address: int, in_all: int) -> None:
    """Counts one use, or raises `TooMany`. A limit of 0 is none. The use is forgotten if the caller rolls back."""
    database.lock_name("guest use", tenant, subject)
    now, source = database.now(), salted_hmac("stepwell.guest-use", address, algorithm="sha256").hexdigest()
    uses = GuestUse.objects.of(tenant)
    recent = uses.filter(subject=subject, at__gt=now - _WINDOW).order_by("-at").values_list("at", flat=True)
    limits = ((Q(source=source), per_address), (Q(), in_all))
    if blocking := [at for rows, most in limits if most for at in recent.filter(rows)[most - 1 : most]]:
        raise TooMany(max(blocking) + _WINDOW - now)
    expired = uses.filter(at__lte=now - _WINDOW).select_for_update(skip_locked=True)
    uses.filter(pk__in=expired.values("pk")[:100]).delete()
    uses.create(tenant_id=tenant, subject=subject, source=source, at=now)
