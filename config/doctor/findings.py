"""The results of checks. A check yields its problems, and then an OK finding that is shown only if it had none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

_MOST_NAMED = 5


class Level(StrEnum):
    OK = "ok"
    WARNING = "warn"  # work gets done, but someone should look
    FAILED = "FAIL"  # some work does not get done
    SKIPPED = "skip"


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    remedy: str = ""


Check = Callable[[], Iterator[Finding]]


def fine(text: str) -> Finding:
    return Finding(Level.OK, text)


def warning(text: str, remedy: str) -> Finding:
    return Finding(Level.WARNING, text, remedy)


def failure(text: str, remedy: str) -> Finding:
    return Finding(Level.FAILED, text, remedy)


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
