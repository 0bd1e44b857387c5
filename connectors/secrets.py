"""A connection's secrets: encrypted at rest, and taken out of whatever a service sends back."""

import base64
import json
import re
from collections.abc import Collection

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from workflows.errors import Refused
from workflows.language.data import Json

_HIDDEN = "[secret]"


def _cipher() -> MultiFernet:
    keys = (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    digests = (salted_hmac("stepwell.connections", "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def seal(secrets: dict[str, str]) -> str:
    return _cipher().encrypt(json.dumps(secrets).encode()).decode()


def unseal(sealed: str) -> dict[str, str]:
    try:
        return dict(json.loads(_cipher().decrypt(sealed)))
    except InvalidToken:
        message = "The connection's secrets were encrypted with a key that this node does not have."
        raise Refused("wrong_key", f"{message} Give it that key as STEPWELL_FALLBACK_SECRET_KEY.") from None


def redact(value: Json, secrets: Collection[str]) -> Json:
    """Services quote a request's credentials in their errors, and a reply goes into the run's history."""
    if not any(secrets):
        return value
    longest_first = sorted(filter(None, {_HIDDEN, *secrets}), key=len, reverse=True)  # one may be part of another
    return _without(value, longest_first)


def _without(value: Json, secrets: list[str]) -> Json:
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    if isinstance(value, dict):
        return {_without(key, secrets): _without(item, secrets) for key, item in value.items()}
    if isinstance(value, str) and any(secret in value for secret in secrets):
        return re.sub("|".join(map(re.escape, secrets)), _HIDDEN, value)
    return value
