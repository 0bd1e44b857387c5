"""API tokens. Only a digest is stored."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, cast

from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS, transaction

from workflows import database
from workflows.access import audit, members
from workflows.access import scopes as scoping
from workflows.errors import Forbidden, NotFound
from workflows.language.data import timestamp_text
from workflows.models import Member, Token

_MODELS = {"t": Token, "m": Member, "u": User}
_COLUMNS = [f'{alias}."{field.column}"' for alias, model in _MODELS.items() for field in model._meta.concrete_fields]
_FIND = f"""
    SELECT coalesce(t.last_used_at < stepwell_now() - interval '5 minutes', true), {", ".join(_COLUMNS)}
    FROM workflows_token t JOIN workflows_member m ON m.id = t.member_id JOIN auth_user u ON u.id = m.user_id
    WHERE t.digest = %(digest)s AND m.active AND u.is_active AND coalesce(t.expires_at > stepwell_now(), true)
"""
_NOTE_USE = """
    UPDATE workflows_token SET last_used_at = stepwell_now()
    WHERE id = (SELECT id FROM workflows_token WHERE id = %(id)s FOR NO KEY UPDATE SKIP LOCKED)
"""


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def grant(
    member: Member,
    name: str,
    by: Member,
    *,
    scopes: Sequence[str] = (),
    expires_at: datetime | None = None,
    reason: str | None = None,
    using: Token | None = None,
) -> tuple[Token, str]:
    """What an admin issues. Through a token, that can be nothing wider or longer-lived than the token itself."""
    scoping.check(scopes)
    members.require_authority_over(member, by)
    if using and not scoping.include(using.scopes, scopes):
        raise Forbidden("A token cannot issue one with wider scopes than its own.")
    if using and using.expires_at and not (expires_at and expires_at <= using.expires_at):
        raise Forbidden(f"A token cannot issue one that outlives it. It expires at {timestamp_text(using.expires_at)}.")
    return issue(member, name, by.username, scopes=scopes, expires_at=expires_at, reason=reason)


@transaction.atomic
def issue(
    member: Member,
    name: str,
    actor: str | None,
    *,
    scopes: Sequence[str] = (),
    expires_at: datetime | None = None,
    secret: str | None = None,
    reason: str | None = None,
) -> tuple[Token, str]:
    secret = secret or f"sw_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(
        tenant_id=member.tenant_id,
        member=member,
        name=name,
        digest=digest(secret),
        scopes=list(dict.fromkeys(scopes)),
        expires_at=expires_at,
    )
    facts = {"id": str(token.id), "name": name, "scopes": token.scopes}
    facts["expires_at"] = timestamp_text(expires_at) if expires_at else None
    audit.record(member.tenant_id, actor, "token.issued", f"member {member.username}", **facts, **audit.why(reason))
    return token, secret


@transaction.atomic
def revoke(token: Token, by: Member, reason: str | None = None) -> None:
    members.require_authority_over(token.member, by)
    if not Token.objects.of(token.tenant_id).filter(id=token.id).delete()[0]:
        raise NotFound("The token has already been revoked.")
    facts = {"id": str(token.id), "name": token.name, **audit.why(reason)}
    audit.record(token.tenant_id, by.username, "token.revoked", f"member {token.member.username}", **facts)


def find(secret: str) -> Token | None:
    """This is what tells a request's tenant, so it looks in all of them.

    Every API request pays for it, so it is one prepared statement. It is not cached: a revocation holds at once.
    """
    rows = database.execute(_FIND, {"digest": digest(secret)})
    if not rows:
        return None
    values = iter(rows[0])
    note_use = next(values)
    token, member, user = (_read(model, values) for model in _MODELS.values())
    token.member, member.user = member, user
    if note_use:
        database.execute(_NOTE_USE, {"id": token.id})
    return cast(Token, token)


def _read(model: Any, values: Iterator[Any]) -> Any:
    return model.from_db(DEFAULT_DB_ALIAS, None, [next(values) for _ in model._meta.concrete_fields])
