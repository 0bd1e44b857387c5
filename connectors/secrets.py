"""A connection's secrets: encrypted at rest, and taken out of whatever a service sends back."""

import base64
import json
import re
from collections.abc import Collection
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from workflows.errors import Refused
from workflows.language.data import Json

_HIDDEN = "[secret]"
_TELLING = 12  # a shorter secret can occur by chance, as `secret` does in `secretary`


def _cipher() -> MultiFernet:
    return _cipher_of(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def _cipher_of(*keys: str) -> MultiFernet:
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
    """Services quote a request's credentials in their errors, and a reply goes into the run's history.

    A short secret counts only as a whole word of a value, or replacing it would corrupt good replies.
    """
    if not any(secrets):
        return value
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)  # one may be part of another
    anywhere = [re.escape(each) for each in (*longest_first, _HIDDEN) if len(each) >= _TELLING or each == _HIDDEN]
    as_words = [rf"(?<!\w){re.escape(each)}(?!\w)" for each in longest_first if len(each) < _TELLING]
    return _without(value, re.compile("|".join(anywhere)), re.compile("|".join(anywhere + as_words)))


def _without(value: Json, in_keys: re.Pattern[str], in_values: re.Pattern[str]) -> Json:
    if isinstance(value, list):
        return [_without(item, in_keys, in_values) for item in value]
    if isinstance(value, dict):
        return {in_keys.sub(_HIDDEN, key): _without(item, in_keys, in_values) for key, item in value.items()}
    return in_values.sub(_HIDDEN, value) if isinstance(value, str) else value
