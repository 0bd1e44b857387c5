"""What one batch of a job reports."""

from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    counts: Counter[str]
    cursor: str | None  # for the next batch, or None if this was the last
