"""Keeps the users at work against the cluster, at a steady pace that gives way if the machine falls behind."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import urllib3

from tests.chaos.cases import KINDS
from tests.chaos.cluster import until

_MOST_PLAYING = 12
_MOST_OPEN, _FEW_OPEN = 200, 30  # runs, before and after there have been enough. Past that, the workers are behind.
_OPEN = "SELECT count(*) FROM workflows_run WHERE tenant_id = ANY(%s) AND status IN ('running', 'compensating')"
_TRICKLE = 4  # cases a second, once there have been enough runs and the faults still need some


class Balancer:
    """Takes the web nodes in turn, and repeats a request until one of them has answered it."""

    def __init__(self, nodes, journal):
        self.replies = Counter()  # by status; None for a request that broke off
        self._journal = journal
        self._pools = itertools.cycle(
            [urllib3.HTTPConnectionPool("127.0.0.1", node.port, maxsize=32, timeout=120) for node in nodes]
        )

    def send(self, method, path, body, headers):
        def attempt():
            for _ in range(2):
                if reply := self._once(method, path, body, headers | {"Content-Type": "application/json"}):
                    return reply
            return None

        return until(attempt, f"a reply to {method} {path}", 0.2)

    def _once(self, method, path, body, headers):
        try:
            reply = next(self._pools).urlopen(method, path, body, headers, retries=False)
        except urllib3.exceptions.HTTPError as error:
            if not isinstance(error, urllib3.exceptions.NewConnectionError):
                self.replies[None] += 1
                self._journal.unanswered[body] += 1
            return None
        self.replies[reply.status] += 1
        if reply.status == 503:
            self._journal.unanswered[body] += 1
        elif reply.status >= 500:
            self._journal.surprises.append(f"{method} {path} got {reply.status}")
        return None if reply.status >= 500 or reply.status == 429 else (reply.status, reply.json())


class Traffic(contextlib.ExitStack):
    def __init__(self, users, query, cases, wanted, seconds):
        super().__init__()
        self.users, self.query, self.wanted = users, query, wanted
        self.runs = 0  # that have been asked for, with their children
        self._cases, self._pause = cases, seconds / wanted
        self._slots = threading.Semaphore(_MOST_PLAYING)
        self._enough, self._over = threading.Event(), threading.Event()
        self._pool = ThreadPoolExecutor(_MOST_PLAYING + 4)
        self._feeder = threading.Thread(target=self._guarded, args=(self._feed,), daemon=True)
        self._open = 0

    def __enter__(self):
        self.callback(self._pool.shutdown, wait=False, cancel_futures=True)
        self.callback(self._over.set)
        self.callback(self._enough.set)
        self._feeder.start()
        threading.Thread(target=self._guarded, args=(self._watch,), daemon=True).start()
        return self

    def until_runs(self, count):
        while self.runs < count and self._feeder.is_alive():
            time.sleep(0.1)

    def finish_cases(self):
        """People go on with their chores."""
        self.until_runs(self.wanted)
        self._enough.set()
        self._feeder.join()
        for _ in range(_MOST_PLAYING):
            self._slots.acquire()

    def finish_chores(self):
        self._over.set()
        self._pool.shutdown()

    def _feed(self):
        at = time.monotonic()
        while not self._enough.wait(max(0, at - time.monotonic())):
            for _ in range(20):  # and no longer, because the open runs may be stuck
                if self._open > (_MOST_OPEN if self.runs < self.wanted else _FEW_OPEN):
                    self._enough.wait(0.1)
            self._slots.acquire()
            case = next(self._cases)
            self._pool.submit(self._guarded, self.users.play, case).add_done_callback(lambda _: self._slots.release())
            self.runs += (runs := 1 + KINDS[case.kind].children)
            pause = self._pause * runs if self.runs < self.wanted else 1 / _TRICKLE
            at = max(at + pause, time.monotonic() - 5)  # after an outage, it catches up a little

    def _watch(self):
        while not self._over.wait(0.3):
            ((self._open,),) = self.query(_OPEN, [list(self.users.hooks)])
            for chore in self.users.chores(self.query):
                self._pool.submit(self._guarded, *chore)

    def _guarded(self, function, *arguments):
        try:
            function(*arguments)
        except Exception as error:
            self.users.journal.surprises.append(f"{function.__name__}{arguments}: {error!r}")
