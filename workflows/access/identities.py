"""Maps an OpenID provider's account to a user. Signing in never creates a user: an admin adds members first."""

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from workflows.access import sessions
from workflows.errors import Forbidden
from workflows.models.access import Identity


def linked(issuer: str, subject: str) -> User | None:
    return User.objects.filter(identities__issuer=issuer, identities__subject=subject).first()


def link(issuer: str, subject: str, email: str) -> User:
    """Links the account by its verified e-mail address, once. Later only its id counts, as addresses change hands."""
    users = list(User.objects.filter(email__iexact=email, memberships__active=True).distinct()[:2])
    if not users:
        raise Forbidden(f"No member has the address {email}. Ask an admin to add you.")
    if len(users) > 1:
        raise Forbidden(f"Several accounts have the address {email}. Ask an admin to keep it on one.")
    try:
        with transaction.atomic():
            Identity.objects.create(user=users[0], issuer=issuer, subject=subject)
            users[0].set_unusable_password()  # or a user whom the provider removes could still sign in
            users[0].save(update_fields=["password"])
            sessions.record(users[0], "identity.linked", users[0].username, issuer=issuer, subject=subject)
    except IntegrityError:
        if linked(issuer, subject) != users[0]:
            raise Forbidden(f"The member with the address {email} signs in with another account.") from None
    return users[0]
