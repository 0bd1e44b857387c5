"""Limits on guessing passwords. They are counted in the database, so they hold across nodes.

An attempt is stored before its password is checked, and removed if that was right. So guesses that arrive at once
cannot all slip in under the limit. A browser that has signed in to an account before has an allowance of its own, so
strangers cannot lock the person on call out.
"""

import math
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils.crypto import salted_hmac

from workflows.db import database
from workflows.models.access import SignInAttempt

WINDOW = timedelta(minutes=15)
PER_PLACE, PER_ACCOUNT, PER_ADDRESS = 5, 20, 100  # a place is an account with one address, or with one known browser


class Throttled(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds


@transaction.atomic
def begin(username: str, address: str, browser: str | None) -> SignInAttempt:
    """Records an attempt, which counts as a failure until `succeeded` is called."""
    account, source = _digest(username), f"browser {browser}" if browser else address
    database.lock_name("sign-in account", account)
    database.lock_name("sign-in source", source)
    now = database.now()
    limits = [(Q(account=account, source=source), PER_PLACE)]
    if not browser:
        limits += [(Q(account=account), PER_ACCOUNT), (Q(source=source), PER_ADDRESS)]
    recent = SignInAttempt.objects.filter(at__gt=now - WINDOW).order_by("-at").values_list("at", flat=True)
    if blocking := [at for rows, most in limits for at in recent.filter(rows)[most - 1 : most]]:
        raise Throttled(math.ceil((max(blocking) + WINDOW - now).total_seconds()))
    expired = SignInAttempt.objects.filter(at__lte=now - WINDOW).select_for_update(skip_locked=True)
    SignInAttempt.objects.filter(pk__in=expired.values("pk")[:100]).delete()
    return SignInAttempt.objects.create(account=account, source=source, at=now)


def succeeded(attempt: SignInAttempt) -> None:
    SignInAttempt.objects.filter(account=attempt.account, source=attempt.source).delete()


def forget(username: str) -> None:
    """Clears an account's failed attempts when its password changes."""
    SignInAttempt.objects.filter(account=_digest(username)).delete()


def _digest(username: str) -> str:
    """Hashes the username, because people sometimes type their password into that field."""
    return salted_hmac("stepwell.sign-in", username.casefold(), algorithm="sha256").hexdigest()
