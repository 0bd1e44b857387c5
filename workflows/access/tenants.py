"""Creating tenants."""

from django.contrib.auth.models import User
from django.db import transaction

from workflows.access import members, tokens
from workflows.errors import Forbidden
from workflows.models import Access, Member


def require_superuser(user: User) -> None:
    if not user.is_superuser:
        raise Forbidden("Only a superuser can see or create tenants.")


@transaction.atomic
def create(
    name: str, admin: str, by: Member, password: str | None = None, reason: str | None = None, *, existing: bool = False
) -> str:
    """Creates a tenant with its first admin, and returns that admin's token."""
    require_superuser(by.user)
    members.create_tenant(name, by.username, reason)
    first = members.add(name, admin, by.user, access=Access.ADMIN, password=password, existing=existing)
    return tokens.issue(first, "first token", by.username)[1]
