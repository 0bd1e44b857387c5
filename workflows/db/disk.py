"""A full disk, told apart from the other reasons for which a write or the database can fail."""

import errno

import psycopg

FULL = "The disk is full, so nothing can be stored. Free some space, and try again."


def is_full(error: BaseException | None) -> bool:
    """Whether that is behind the error: the database's disk, or this node's."""
    while error is not None:
        if isinstance(error, psycopg.errors.DiskFull) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False


def explain(error: BaseException) -> str:
    """The error's text for a log or a terminal, led by its cause if that is a full disk."""
    return f"{FULL} ({error})" if is_full(error) else str(error)
