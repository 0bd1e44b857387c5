"""The secrets in outsiders' links.

Each is derived from a random value and the installation's key, and is looked up by its digest. So a dump of the
database gives none away, and a link that was handed out outlasts a change of the key.
"""

import hashlib
import re

from django.conf import settings
from django.utils.crypto import salted_hmac

_PREFIX, _LENGTH = "swl_", 40
_SECRET = re.compile(rf"{_PREFIX}[0-9a-f]+")


def derive(seed: object, key: str | None = None) -> str:
    return _PREFIX + salted_hmac("stepwell.link", str(seed), key, algorithm="sha256").hexdigest()[:_LENGTH]


def recover(seed: object, known_digest: str) -> str | None:
    """The secret again, unless the key that made it is gone."""
    candidates = (derive(seed, key) for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS))
    return next((secret for secret in candidates if digest(secret) == known_digest), None)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def hidden(text: str) -> str:
    return _SECRET.sub("[secret]", text)
