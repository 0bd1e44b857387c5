"""Ids for runs and signals."""

import os
from datetime import datetime
from uuid import UUID

from workflows.engine.machine import time_ordered_id
from workflows.errors import NotFound


def new_id(now: datetime) -> UUID:
    """Returns an id that sorts by the database's clock to the microsecond, so "oldest first" holds across nodes."""
    return time_ordered_id(now, (now.microsecond % 1000 * 4).to_bytes(2) + os.urandom(8))


def parse_run_id(run_id: str | UUID) -> UUID:
    try:
        return UUID(str(run_id))
    except ValueError:
        raise NotFound(f"There is no run {run_id!r}: a run's id is a UUID.") from None
