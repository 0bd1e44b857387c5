"""Drives runs through whatever may happen to them, in any order, and then lets every wait be answered."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from tests.engine.harness import BUSY, CUT_OFF, DECLINED, Checked
from workflows.engine import events
from workflows.testing import HOLD, Refused

ENDED = ("completed", "failed", "cancelled", "terminated")
_REPEATABLE = (events.TimerFired, events.CallEnded, events.TaskCompleted, events.ChildEnded, events.Continued)


class Storm:
    def __init__(self, random, definitions):
        self.random, self.box = random, Checked(*definitions)
        self.world = self.box._world
        self.world.run_until = lambda moment: None  # the storm chooses what the workers do next
        self.box.mock("t", HOLD)
        self.acted = set()  # the keys that the service has acted on. It gives each as its call's result.
        self.run = self.box.start("w")

    def open_runs(self):
        """Also those that have ended with something still to settle or undo."""
        busy = ("executions", "loose_ends")
        return [r for r in self.box.runs if r.status not in ENDED or any(getattr(r._rows.snapshot, b) for b in busy)]

    def rage(self):
        hostility = self.random.choice([0.05, 0.15, 0.3])
        for _ in range(self.random.randint(5, 120)):
            if not self.open_runs():
                return
            hostile = self.random.random() < hostility
            with suppress(Refused):
                self.random.choice(self.mishaps() if hostile else self.progress())()
            self.require_named_waits()

    def calm(self):
        for _ in range(5_000):
            if not (self.open_runs() or self.world.queue or self.held()):
                return
            self.random.choice(self.progress())()
        raise AssertionError(f"These never end: {self.open_runs()}")

    def require_named_waits(self):
        if not self.world.queue:
            for run in self.open_runs():
                calling = any(call.in_flight for call in run.calls)
                assert run.waiting_on or run.incidents or run.status == "paused" or calling, f"{run} waits for nothing"

    def held(self):
        return [call for run in self.box.runs for call in run.calls if call.in_flight]

    def progress(self):
        """What a worker, a service, a person or the clock could do that a run waits for."""
        moves = [partial(self.work, place) for place in range(len(self.world.queue))]
        moves += [partial(self.serve, call, call.idempotency_key) for call in self.held()]
        for run in self.open_runs():
            moves += [partial(task.complete, task.outcomes[0], {"id": str(task._opened.id)}) for task in run.tasks]
            moves += [partial(self.repair, run, incident) for incident in run.incidents]
            moves += [run.resume] if run.status == "paused" else []
            for wait in run.waiting_on:
                if wait["reason"] == "signal":
                    by_key = partial(self.box.signal, key=wait["key"]) if "key" in wait else run.signal
                    moves.append(partial(by_key, wait["signal"]))
                elif wait["reason"] in ("timer", "retry") and self.world.timers:
                    moves.append(self.tick)
        assert moves, f"Deadlock: {self.open_runs()}"
        return moves

    def mishaps(self):
        run = self.random.choice(self.open_runs())
        moves = [self.tick] * 8 + [self.repeat] * 8 + [run.pause] * 4 + [partial(run.signal, "a")]
        moves += [run.cancel, self.run.cancel] if self.random.random() < 0.7 else [run.terminate]
        if held := self.held():
            moves += [partial(self.random.choice(held).finish, error) for error in [BUSY, DECLINED, CUT_OFF] * 3]
            moves += [partial(self.serve, self.random.choice(held), CUT_OFF)] * 4
        return moves + [partial(task.complete, task.outcomes[-1], {"id": str(task._opened.id)}) for task in run.tasks]

    def serve(self, call, answer):
        self.acted.add(call.idempotency_key)
        call.finish(answer)

    def work(self, place):
        job = self.world.queue[place]
        del self.world.queue[place]
        job()

    def tick(self):
        self.world.fire_next(self.world.now + timedelta(days=1))

    def repeat(self):
        run = self.random.choice(self.box.runs)
        if delivered := [event for event, _, _ in self.box.log[run.id] if isinstance(event, _REPEATABLE)]:
            event = self.random.choice(delivered)
            # Only the holder of its claim reports an attempt in time, and only once.
            self.world.post(run._rows, replace(event, late=True) if isinstance(event, events.CallEnded) else event)

    def repair(self, run, incident):
        if key := incident.idempotency_key:
            is_over = any(end.incident == incident._id for end in run._rows.snapshot.loose_ends)
            if is_over or self.random.random() < 0.5:
                truth = partial(incident.happened, key) if key in self.acted else incident.did_not_happen
                return incident.happened() if incident.error["code"] == "late_success" else truth()
            with suppress(Refused):  # its key may have expired
                return self.random.choice([incident.retry, incident.skip, incident.fail])()
            return None
        looping = incident.error["code"] == "loop_limit"
        answers = Counter(
            {incident.retry: 3, incident.skip: 2, partial(incident.skip, 0): 1, incident.fail: 4 if looping else 1}
        )
        return self.random.choice(list(answers.elements()))()
