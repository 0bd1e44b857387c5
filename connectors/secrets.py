"""A connection's secrets: encrypted at rest, and taken out of whatever a service sends back."""

import base64
import json
from collections.abc import Collection

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac

from workflows.language.data import Json

_HIDDEN = "[secret]"


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("stepwell.connections", "", algorithm="sha256").digest()))


def seal(secrets: dict[str, str]) -> str:
    return _cipher().encrypt(json.dumps(secrets).encode()).decode()


def unseal(sealed: str) -> dict[str, str]:
    return dict(json.loads(_cipher().decrypt(sealed)))


def redact(value: Json, secrets: Collection[str]) -> Json:
    """Services quote a request's credentials in their errors, and a reply goes into the run's history."""
    if not secrets:
        return value
    if isinstance(value, list):
        return [redact(item, secrets) for item in value]
    if isinstance(value, dict):
        return {redact(key, secrets): redact(item, secrets) for key, item in value.items()}
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, _HIDDEN)
    return value
