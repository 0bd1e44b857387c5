"""Matches usernames without regard to case.

Older databases may hold two that differ only in case. Each of those is found only by its exact spelling.
"""

import re
from collections.abc import Sequence

from django.contrib.auth.models import User

_LONGEST = 150


def alike(name: str, tenant: str | None = None) -> list[str]:
    """The usernames that equal it, ignoring case. It uses a pattern, as a database may fold only ASCII letters."""
    name = User.normalize_username(name.strip())
    if not (name.isprintable() and 0 < len(name) <= _LONGEST):
        return []
    pattern = "".join(f"[{_cases(letter)}]" if letter.isalpha() else re.escape(letter) for letter in name)
    users = User.objects.filter(username__regex=f"^{pattern}$")
    users = users.filter(memberships__tenant=tenant) if tenant else users
    return list(users.order_by("username").values_list("username", flat=True))


def meant(names: Sequence[str], tenant: str | None = None) -> list[str]:
    """All the usernames that these names could refer to. A name that matches nobody is kept as it is."""
    if not names:
        return []
    users = User.objects.filter(memberships__tenant=tenant) if tenant else User.objects.all()
    exact = set(users.filter(username__in=filter(str.isprintable, names)).values_list("username", flat=True))
    return [each for name in names for each in ([name] if name in exact else alike(name, tenant) or [name])]


def spelt(name: str, tenant: str | None = None) -> str:
    """The name as its user spells it, if it matches exactly one user."""
    found = meant([name], tenant)
    return found[0] if len(found) == 1 else name


def _cases(letter: str) -> str:
    cases = {letter, letter.lower(), letter.upper(), letter.upper().lower()}
    return "".join(sorted(case for case in cases if len(case) == 1))
