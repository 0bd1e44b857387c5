"""API tokens. Only a digest is stored."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from workflows.access import audit
from workflows.models import Member, Token
from workflows.models.base import Now


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue(
    member: Member,
    name: str,
    actor: str | None,
    *,
    scopes: Sequence[str] = (),
    expires_at: datetime | None = None,
    secret: str | None = None,
) -> tuple[Token, str]:
    secret = secret or f"sw_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(
        tenant_id=member.tenant_id,
        member=member,
        name=name,
        digest=digest(secret),
        scopes=list(scopes),
        expires_at=expires_at,
    )
    audit.record(member.tenant_id, actor, "token.issued", f"member {member.username}", name=name, scopes=token.scopes)
    return token, secret


@transaction.atomic
def revoke(token: Token, actor: str) -> None:
    audit.record(token.tenant_id, actor, "token.revoked", f"member {token.member.username}", name=token.name)
    token.delete()


def find(secret: str) -> Token | None:
    """This is what tells a request's tenant, so it looks in all of them."""
    valid = Token.objects.filter(
        Q(expires_at=None) | Q(expires_at__gt=Now()), member__active=True, member__user__is_active=True
    )
    return next(iter(valid.select_related("member__user").filter(digest=digest(secret))), None)


def allows(scopes: Sequence[str], resource: str, *, writes: bool) -> bool:
    """No scopes allow all that the member may do. `write` includes `read`."""
    verbs = ("write",) if writes else ("read", "write")
    return not scopes or any(scope in scopes for verb in verbs for scope in (verb, f"{resource}:{verb}"))
