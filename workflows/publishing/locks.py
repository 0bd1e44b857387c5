"""A timeout for transactions that hold a lock under a lease."""

from datetime import timedelta

from workflows.db import database


def give_up_if_stuck_for(limit: timedelta) -> None:
    """If this process hangs in the current transaction, or waits for one that does, the database frees its locks."""
    database.execute(
        "SELECT set_config('idle_in_transaction_session_timeout', %(limit)s, true),"
        " set_config('lock_timeout', %(limit)s, true)",
        {"limit": f"{limit // timedelta(milliseconds=1)}ms"},
    )
