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
_TELLING = 6  # a shorter secret, such as `token`, also occurs by chance, and replacing that would corrupt a reply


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
    patterns = (
        re.escape(each) if len(each) >= _TELLING else f"(?<=Bearer ){re.escape(each)}" for each in longest_first
    )
    return _without(value, re.compile("|".join(patterns)))


def _without(value: Json, secrets: re.Pattern[str]) -> Json:
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    if isinstance(value, dict):
        return {_without(key, secrets): _without(item, secrets) for key, item in value.items()}
    return secrets.sub(_HIDDEN, value) if isinstance(value, str) else value
