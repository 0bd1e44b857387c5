"""The runtime, in memory: a clock, the runs, and the queue of what workers would do next."""

import hashlib
import heapq
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from uuid import UUID

from workflows.engine import Refused, advance
from workflows.engine.effects import Effect, Question
from workflows.engine.events import Answered, Event, Started
from workflows.engine.machine import time_ordered_id
from workflows.language.problems import did_you_mean
from workflows.language.release import Release
from workflows.testing import answers, handlers
from workflows.testing.calls import Call, Mocks
from workflows.testing.coverage import Coverage
from workflows.testing.rows import RunRows
from workflows.testing.signals import Signals

Job = Callable[[], None]


class World:
    def __init__(self, now: datetime, coverage: Coverage, members: Mapping[str, Collection[str]] | None) -> None:
        self.now, self.coverage, self.members = now, coverage, members
        self.releases: dict[str, list[Release]] = {}
        self.stubs: dict[str, Release] = {}
        self.runs: dict[UUID, RunRows] = {}
        self.queue: deque[Job] = deque()
        self.unbegun: dict[UUID, Call] = {}
        self.mocks = Mocks()
        self.key_lifetimes: dict[str, timedelta] = {}  # by connection, for the services that deduplicate
        self.signals: Signals = Signals(self)
        self.timers: dict[UUID, Job] = {}  # those that are neither fired nor cancelled
        self._due: list[tuple[datetime, int, UUID]] = []
        self._serial = count()

    def new_id(self) -> UUID:
        return time_ordered_id(self.now, hashlib.blake2b(next(self._serial).to_bytes(8)).digest())

    def release(self, workflow: str, version: int | None) -> Release:
        if not (versions := self.releases.get(workflow)):
            hint = did_you_mean(workflow, self.releases) or " Give its definition to the sandbox."
            raise Refused("not_published", f"The workflow `{workflow}` is not published.{hint}")
        if version is not None and not 1 <= version <= len(versions):
            raise Refused("not_published", f"The workflow `{workflow}` has no published version {version}.")
        return versions[(version or len(versions)) - 1]

    def start(self, run: RunRows, event: Started) -> None:
        self.runs[run.identity.id] = run
        try:
            self.apply(run, event)
        except Exception:
            del self.runs[run.identity.id]
            raise

    def apply(self, run: RunRows, event: Event) -> None:
        """One transaction: the event, and the answers to the questions that follow from it."""
        while True:
            effects = self.interpret(run, event)
            question = effects.pop() if effects and isinstance(effects[-1], Question) else None
            for effect in effects:
                handlers.handle(effect, self, run)
            if question is None:
                return
            event = Answered(type(question).__name__, answers.answer(question, self, run))

    def interpret(self, run: RunRows, event: Event) -> list[Effect]:
        before = None if isinstance(event, Started) else run.snapshot
        run.snapshot, effects = advance(run.release, before, event, self.now)
        return effects

    def act(self, run: RunRows, event: Event) -> None:
        """An event from the test, and all that follows from it without time passing."""
        self.apply(run, event)
        self.run_until(self.now)

    def post(self, run: RunRows, event: Event) -> None:
        """An event that a worker delivers. Nobody hears if it is refused."""

        def deliver() -> None:
            with suppress(Refused):
                self.apply(run, event)

        self.queue.append(deliver)

    def set_timer(self, timer: UUID, due: datetime, job: Job) -> None:
        self.timers[timer] = job
        heapq.heappush(self._due, (due, next(self._serial), timer))

    def fire_next(self, until: datetime) -> bool:
        """Moves the clock to the earliest timer and fires it, unless none is due by `until`."""
        while self._due and self._due[0][0] <= until:
            due, _, timer = heapq.heappop(self._due)
            if job := self.timers.pop(timer, None):
                self.now = max(self.now, due)
                job()
                return True
        return False

    def run_until(self, moment: datetime) -> None:
        while self.queue or self.fire_next(moment):
            if self.queue:
                self.queue.popleft()()
        self.now = moment
