"""The database's time without asking for it, from this process's monotonic clock and the replies that it has seen."""

import time
from datetime import UTC, datetime

_offset = 0.0  # the database's clock less the monotonic one, at the least


def note(told: datetime, asked_at: float) -> None:
    """Updates the estimated offset from the database's clock. `asked_at` is on the monotonic clock."""
    global _offset
    least, most = told.timestamp() - time.monotonic(), told.timestamp() - asked_at
    if not least <= _offset <= most:
        _offset = least


def estimate() -> datetime:
    """Estimates the database's time, early by a reply's travel. A write that uses it must check it."""
    return datetime.fromtimestamp(time.monotonic() + _offset, UTC)
