"""What the benchmarks of bursts share. `BURST` scales their sizes, as in `BURST=0.1`."""

import os
import threading
import time
from contextlib import contextmanager

from django.db import connection, transaction

from tests.bench.figures import Figure, completed, publish
from workflows import sdk

_CALL = 'id: other-call\nsteps: [{id: act, kind: call, tool: test.time, set: {at: "${ result }"}}]'
_NAP = "id: other-nap\nsteps: [{id: nap, kind: timer, duration: 100ms}]"


def size(full):
    return round(full * float(os.environ.get("BURST", 1)))


@transaction.atomic
def start_at_once(workflow, count):
    return [sdk.start(workflow, {}).id for _ in range(count)]


class Bystander:
    """Other work in the same tenant: a call and a timer, again and again."""

    def __init__(self):
        self._call, self._nap = publish(_CALL), publish(_NAP)
        self._calls, self._timers, self._done = [], [], threading.Event()

    @contextmanager
    def working(self):
        thread = threading.Thread(target=self._work)
        thread.start()
        try:
            yield
        finally:
            self._done.set()
            thread.join()

    def figures(self):
        yield Figure(f"another run's start to its call, worst of {len(self._calls)}", max(self._calls), "s", at_most=1)
        yield Figure("lateness of another run's timer, worst", max(self._timers), "s", at_most=1)

    def _work(self):
        while not self._done.wait(0.2) or not self._calls:
            began = time.time()
            call, nap = completed([sdk.start(workflow, {}).id for workflow in (self._call, self._nap)])
            call, nap = (call, nap) if call.workflow == self._call else (nap, call)
            self._calls.append(call.snapshot.output["at"] - began)
            self._timers.append((nap.ended_at - nap.created_at).total_seconds() - 0.1)
        connection.close()


def seconds_until(probe):
    began = time.monotonic()
    while not probe():
        time.sleep(0.2)
    return time.monotonic() - began
