"""What the first `migrate` sets up, and what every node checks before it starts."""

import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.crypto import salted_hmac

from workflows.access import members, tokens
from workflows.errors import Refused
from workflows.models import Access, Installation


def _fingerprint(key: str | None = None) -> str:
    return salted_hmac("stepwell.fingerprint", "", key, algorithm="sha256").hexdigest()


@transaction.atomic
def set_up(password: str | None, token: str | None) -> dict[str, str]:
    """Creates the tenant `default` and the superuser `admin`, once. Returns the secrets that it generated."""
    _, first = Installation.objects.get_or_create(defaults={"key_fingerprint": _fingerprint()})
    if not first:
        return {}
    made_up = {} if password else {"password": secrets.token_urlsafe(12)}
    members.create_tenant("default", None)
    admin = members.add("default", "admin", None, access=Access.ADMIN, password=password or made_up["password"])
    User.objects.filter(pk=admin.user_id).update(is_superuser=True, is_staff=True)
    _, secret = tokens.issue(admin, "first token", None, secret=token)
    return made_up if token else made_up | {"token": secret}


def check_key() -> None:
    known = [_fingerprint(key) for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)]
    if Installation.objects.exclude(key_fingerprint__in=known).exists():
        raise Refused(
            "wrong_key",
            "This node's secret key is not the one that this database was set up with. "
            "Set STEPWELL_SECRET_KEY to the key that the other nodes use.",
        )


def adopt_key() -> None:
    """Makes this node's secret key the one that every node must have."""
    Installation.objects.update(key_fingerprint=_fingerprint())
