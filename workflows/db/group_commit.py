"""Group commit. Writes that arrive during one commit go into the next."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_LARGEST_GROUP = 64


@dataclass(eq=False, slots=True)
class _Entry(Generic[_In, _Out]):
    item: _In
    turn: threading.Lock = field(default_factory=threading.Lock)  # released when it is done, or is to lead
    outcome: tuple[_Out] | BaseException | None = None


class GroupCommit(Generic[_In, _Out]):
    """Lets threads share a commit.

    The first thread in the queue does the work for its group, and then wakes the first of the next group.
    """

    def __init__(self, work: Callable[[list[_In]], _Out]) -> None:
        self._work, self._lock = work, threading.Lock()
        self._queue: list[_Entry[_In, _Out]] = []

    def join(self, item: _In) -> _Out:
        """Returns what the work returned for this item's group, or raises what it raised."""
        entry: _Entry[_In, _Out] = _Entry(item)
        entry.turn.acquire()
        try:
            with self._lock:
                self._queue.append(entry)
                leads = len(self._queue) == 1
            if not leads:
                entry.turn.acquire()
            if entry.outcome is None:
                self._lead()
        except BaseException:  # such as Ctrl-C while it waited
            self._leave({entry})
            raise
        assert entry.outcome
        if isinstance(entry.outcome, BaseException):
            raise entry.outcome
        return entry.outcome[0]

    def _lead(self) -> None:
        with self._lock:
            group = self._queue[:_LARGEST_GROUP]
        outcome: tuple[_Out] | BaseException
        try:
            outcome = (self._work([entry.item for entry in group]),)
        except BaseException as error:
            outcome = error
        for entry in group:
            entry.outcome = outcome
        self._leave(set(group))
        for entry in group[1:]:
            entry.turn.release()

    def _leave(self, gone: set[_Entry[_In, _Out]]) -> None:
        with self._lock:
            first = self._queue[:1]
            self._queue = [entry for entry in self._queue if entry not in gone]
            if self._queue and self._queue[0] is not first[0]:
                self._queue[0].turn.release()
