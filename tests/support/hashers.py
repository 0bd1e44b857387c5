from django.contrib.auth.hashers import PBKDF2PasswordHasher


class Quick(PBKDF2PasswordHasher):
    """The real algorithm, so that real web nodes accept these passwords, without its deliberate slowness."""

    iterations = 1
