"""Lets threads share a statement and its commit. Nobody waits for company: a batch is whoever came during the last."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_LARGEST = 64


@dataclass(eq=False, slots=True)
class _Entry(Generic[_In, _Out]):
    item: _In
    bell: threading.Lock = field(default_factory=threading.Lock)  # released when it is done, or is to lead
    outcome: tuple[_Out] | BaseException | None = None


class Batches(Generic[_In, _Out]):
    """The first thread in line does the work for all, and then hands over to the next."""

    def __init__(self, work: Callable[[list[_In]], _Out]) -> None:
        self._work, self._lock = work, threading.Lock()
        self._line: list[_Entry[_In, _Out]] = []

    def join(self, item: _In) -> _Out:
        """Gives what the work returned for the batch that this item was in, or raises what it raised."""
        entry: _Entry[_In, _Out] = _Entry(item)
        entry.bell.acquire()
        try:
            with self._lock:
                self._line.append(entry)
                leads = len(self._line) == 1
            if not leads:
                entry.bell.acquire()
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
            batch = self._line[:_LARGEST]
        outcome: tuple[_Out] | BaseException
        try:
            outcome = (self._work([entry.item for entry in batch]),)
        except BaseException as error:
            outcome = error
        for entry in batch:
            entry.outcome = outcome
        self._leave(set(batch))
        for entry in batch[1:]:
            entry.bell.release()

    def _leave(self, gone: set[_Entry[_In, _Out]]) -> None:
        with self._lock:
            first = self._line[:1]
            self._line = [entry for entry in self._line if entry not in gone]
            if self._line and self._line[0] is not first[0]:
                self._line[0].bell.release()
