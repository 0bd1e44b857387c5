"""Signals that are stored and not yet consumed, and the steps that wait for a key."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from workflows.engine.effects import AwaitKey, ReadKeyedSignal
from workflows.engine.events import SignalReceived
from workflows.language import data, python_data
from workflows.language.data import Json
from workflows.testing.rows import RunRows
from workflows.testing.scheduler import Scheduler


@dataclass(frozen=True)
class _Keyed:
    id: UUID
    name: str
    key: str
    expires: datetime


class Signals:
    def __init__(self, scheduler: Scheduler, apply: Callable[[RunRows, SignalReceived], None]) -> None:
        self._scheduler, self._apply = scheduler, apply
        self.payloads: dict[UUID, Json] = {}
        self.waits: dict[UUID, tuple[RunRows, AwaitKey]] = {}  # the longest-waiting first
        self._keyed: list[_Keyed] = []

    def store(self, payload: Json) -> UUID:
        payload = python_data.as_json(payload, ("payload",))
        data.check_size(payload, "The payload", ("payload",))
        signal = self._scheduler.new_id()
        self.payloads[signal] = copy.deepcopy(payload)
        return signal

    def send_by_key(self, name: str, key: str, payload: Json, expires: datetime) -> None:
        self._keyed.append(_Keyed(self.store(payload), name, key, expires))
        self._scheduler.queue.append(lambda: self._match(name, key))

    def await_key(self, run: RunRows, wait: AwaitKey) -> None:
        self.waits[wait.step_run] = run, wait
        self._scheduler.queue.append(lambda: self._match(wait.name, wait.key))

    def oldest(self, question: ReadKeyedSignal) -> Json:
        address = question.name, question.key
        ahead = sum((wait.name, wait.key) == address for _, wait in self.waits.values())
        candidates = {question.buffered, *(signal.id for signal in self._alive(*address)[ahead:])}
        found = next((signal for signal in self.payloads if signal in candidates), None)
        return found and {"signal": str(found), "payload": self.payloads[found]}

    def _alive(self, name: str, key: str) -> list[_Keyed]:
        self._keyed = [
            signal for signal in self._keyed if signal.id in self.payloads and signal.expires > self._scheduler.now
        ]
        return [signal for signal in self._keyed if (signal.name, signal.key) == (name, key)]

    def _match(self, name: str, key: str) -> None:
        while alive := self._alive(name, key):
            waiting = (pair for pair in self.waits.values() if (pair[1].name, pair[1].key) == (name, key))
            if (found := next(waiting, None)) is None:
                return
            (run, wait), signal = found, alive[0].id
            self._apply(run, SignalReceived(signal, name, self.payloads[signal], wait.step_run))
