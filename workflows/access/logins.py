"""A user's password and e-mail address, and whether an admin set them."""

from django.conf import settings
from django.contrib.auth.models import User

from workflows.access import throttle
from workflows.errors import Refused
from workflows.models import AuditEntry


def is_linked(user: User) -> bool:
    """Whether the user signs in through the identity provider, and so may not use a password."""
    return bool(settings.STEPWELL_OIDC_ISSUER) and user.identities.exists()


def is_person(user: User) -> bool:
    """Whether the user can sign in, unlike a program's account, which has only tokens."""
    return user.has_usable_password() or bool(user.email) or user.identities.exists()


def change(user: User, password: str | None, email: str | None) -> None:
    if email not in (None, user.email):
        user.email = str(email)
        user.identities.all().delete()  # the provider's account was found by the old address
    if password is not None:
        if is_linked(user):
            message = f"`{user.username}` signs in through the provider, so they cannot have a password."
            raise Refused("single_sign_on", f"{message} Changing their e-mail address removes the link.")
        user.set_password(password)
        throttle.forget(user.username)
    user.save(update_fields=["password", "email"])


def end_what_an_admin_set(user: User) -> list[str]:
    """Clears a password or e-mail address that an admin set, and returns which were cleared.

    It is for a user who joins a second tenant, which the first tenant's admins must not be able to enter.
    """
    ended = []
    if user.has_usable_password() and _was_set_by_an_admin(user, "new_password"):
        user.set_unusable_password()  # which ends its sessions too
        ended.append("password")
    if user.email and not user.identities.exists() and _was_set_by_an_admin(user, "email"):
        user.email = ""  # whoever has that address could be linked
        ended.append("email")
    user.save(update_fields=["password", "email"])
    return ended


def _was_set_by_an_admin(user: User, fact: str) -> bool:
    """Whether a tenant's admin last set this, according to the audit log, which is never changed or cleared."""
    entries = AuditEntry.objects.filter(
        tenant__in=user.memberships.values("tenant"),
        target=f"member {user.username}",
        action__in=("member.added", "member.changed", "password.changed"),
    )
    actors = [
        entry.actor
        for place, entry in enumerate(entries.order_by("id"))
        if not place or entry.data.get(fact) or (entry.action, fact) == ("password.changed", "new_password")
    ]
    if not actors:
        return True
    return actors[-1] not in (None, user.username) and not User.objects.filter(username=actors[-1], is_superuser=True)
