"""What is done to the cluster. Faults of single nodes overlap; those of the whole cluster come one at a time."""

import contextlib
import json
import math
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.chaos.checker import TAKEOVER_SECONDS
from tests.chaos.cluster import skewed, stop, until
from workflows.bus.messages import LEASE

SHARES = {
    "kill_worker": 4,
    "freeze_worker": 2,
    "kill_web": 3,
    "skew_clock": 2,
    "cut_listeners": 3,
    "duplicate_wakeups": 2,
    "crash_postgres": 2,
    "restart_all": 1,
}
_ALONE = ("crash_postgres", "restart_all")
_IN_A_TRANSACTION = "state = 'idle in transaction' AND backend_xid IS NOT NULL"
_FOR_TOO_LONG = f"{_IN_A_TRANSACTION} AND state_change < now() - interval '{TAKEOVER_SECONDS} s'"
_LONGEST_WATCH = 60  # seconds, after which a call counts as never taken over
_ANNOUNCE = "SELECT pg_notify('stepwell_' || queue, extract(epoch FROM due_at)::text) FROM changed"
# As delivered before, which is what a bus that repeats itself would say of them.
_REVIVE = f"""
    WITH changed AS (
        INSERT INTO workflows_wakeup SELECT * FROM json_populate_recordset(NULL::workflows_wakeup, %s::json) AS copy
        WHERE NOT EXISTS (SELECT FROM workflows_wakeup WHERE id = copy.id) ON CONFLICT DO NOTHING RETURNING *)
    {_ANNOUNCE}
"""
_END_LEASES = f"""
    WITH changed AS (
        UPDATE workflows_wakeup SET due_at = stepwell_now() WHERE id IN (
            SELECT id FROM workflows_wakeup WHERE token IS NOT NULL AND (subject::text = ANY(%s)) IS NOT TRUE
            FOR UPDATE SKIP LOCKED)
        RETURNING *)
    {_ANNOUNCE}
"""


def plan(seed, count):
    """Each kind comes once, before any comes twice. In that round the two that come alone stay together."""
    dice = random.Random(f"faults {seed}")
    overlapping = [kind for kind in SHARES if kind not in _ALONE]
    groups = [overlapping[:2] + dice.sample(overlapping[2:], len(overlapping) - 2), dice.sample(_ALONE, len(_ALONE))]
    kinds = [kind for group in dice.sample(groups, 2) for kind in group]
    one_round = [kind for kind, share in SHARES.items() for _ in range(share)]
    while len(kinds) < count:
        kinds += dice.sample(one_round, len(one_round))
    return kinds[:count]


def _is_made_again_at_once(entry):
    """The others wait for an operator or a connection's limit, or may have been cancelled."""
    return not entry.ref.startswith(("repair", "cancel")) and not entry.effect.startswith("line")


class Faults:
    def __init__(self, cluster, ledger, journal, seed, say):
        self.cluster, self.ledger, self.journal, self.seed, self.say = cluster, ledger, journal, seed, say
        self._watched = set()  # the keys of calls whose takeover is being timed
        self._kills = []  # the times of those kills
        self._choosing = threading.Lock()

    def inflict(self, kinds, traffic):
        """In the main thread, because PostgreSQL ends with the thread that started it."""
        under_way = []
        with ThreadPoolExecutor(4) as pool:
            for place, kind in enumerate(kinds):
                traffic.until_runs(traffic.wanted * (place + 1) / (len(kinds) + 8))
                dice = random.Random(f"fault {self.seed} {place}")
                if kind in _ALONE:
                    while under_way:
                        under_way.pop().result()
                    time.sleep(dice.uniform(0.2, 1))
                    self._one(kind, dice)
                else:
                    under_way.append(pool.submit(self._one, kind, dice))
        for fault in under_way:
            fault.result()

    def _one(self, kind, dice):
        self.say(f"{kind}: {getattr(self, kind)(dice)}")

    def kill_worker(self, dice):
        with self._worker_in_mid_call(dice) as (node, calls):
            self._kills.append(killed_at := time.time())
            stop([node], signal.SIGKILL)
            node.start()
            times = self._taken_over(calls, killed_at)
            self._kills.remove(killed_at)
            node.until_ready()
        return f"{node.name}, with {len(calls)} calls, taken over in {max(times):.1f} s"

    def freeze_worker(self, dice):
        """Not long after a kill, whose takeover would then be timed with the wait for this one's locks."""
        with self._worker_in_mid_call(dice, lambda: all(at > time.time() - 1.5 for at in self._kills)) as (node, calls):
            too_long, locking = False, self._freeze_in_a_transaction(node)
            frozen_at = time.time()
            try:
                times = self._taken_over(calls, frozen_at)
                time.sleep(max(0, frozen_at + LEASE.total_seconds() + 0.5 - time.time()))
                while node.connections(_IN_A_TRANSACTION) and not (too_long := node.connections(_FOR_TOO_LONG)):
                    time.sleep(0.2)
            finally:
                node.signal(signal.SIGCONT)
        if too_long:
            self.journal.overstays.append(f"the frozen {node.name} kept its locks")
        where = ", in a transaction" if locking else ""
        return f"{node.name}, with {len(calls)} calls{where}, taken over in {max(times):.1f} s"

    def kill_web(self, dice):
        with self._node("web", dice) as node:
            self._freeze_in_a_transaction(node)
            stop([node], signal.SIGKILL)
            node.start()
            node.until_ready()
        return node.name

    def skew_clock(self, dice):
        """The node is drained, and keeps its new clock to the end."""
        hours = dice.choice([-26, -3, -1, 1, 3, 26])
        clock = [sys.executable, "-c", "import time; print(time.time())"]
        error = float(subprocess.check_output(clock, env=skewed(f"{hours:+}h"))) - time.time()
        assert round(error / 3600) == hours, "faketime does not work here."
        with self._node(dice.choice(["web", "worker"]), dice) as node:
            stop([node], signal.SIGTERM)
            node.skew = f"{hours:+}h"
            node.start()
            node.until_ready()
        return f"{node.name}, by {hours:+} h"

    def cut_listeners(self, dice):
        cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'stepwell %listener'"
        return f"{len(until(lambda: self.cluster.query(cut), 'a listener'))} connections"

    def duplicate_wakeups(self, dice):
        """Those that are being worked on are delivered a second time at once, and those that are done come back."""
        seen, query = {}, self.cluster.query

        def collect():
            rows = query("SELECT to_json(wakeup) FROM workflows_wakeup AS wakeup WHERE due_at < now() + '1 min'")
            seen.update({row["id"]: row for (row,) in rows})
            return len(seen) >= 20

        until(collect, "wakeups to duplicate", 0.05)
        early = len(until(lambda: query(_END_LEASES, [list(self._watched)]), "a claimed wakeup", 0.02))
        time.sleep(1)
        now = query("SELECT to_json(stepwell_now())")[0][0]
        copies = [
            row | {"deliveries": 1, "token": None} | ({"due_at": now} if row["token"] else {}) for row in seen.values()
        ]
        return f"{early} under way and {len(query(_REVIVE, [json.dumps(copies)]))} done"

    def crash_postgres(self, dice):
        self.cluster.crash_postgres()
        time.sleep(pause := dice.uniform(0, 2))
        self.cluster.postgres.start()
        for node in self.cluster.nodes:
            node.until_ready()
        return f"kill -9, and {pause:.1f} s away"

    def restart_all(self, dice):
        number = dice.choice([signal.SIGTERM, signal.SIGKILL])
        stop(self.cluster.nodes, number)
        self.cluster.postgres.stop()
        self.cluster.postgres.start()
        self.cluster.start_nodes()
        return f"by {number.name}"

    @contextlib.contextmanager
    def _node(self, role, dice, choose=lambda nodes: nodes):
        """One that no other fault has. One of each role is always left alone."""

        def reserve():
            with self._choosing:
                free = [node for node in self.cluster.of(role) if not node.busy]
                if len(free) > 1 and (chosen := choose(free)):
                    (node := dice.choice(chosen)).busy = True
                    return node
            return None

        node = until(reserve, f"a {role} to harm")
        try:
            yield node
        finally:
            node.busy = False

    @contextlib.contextmanager
    def _worker_in_mid_call(self, dice, is_time=lambda: True):
        """With calls that the ledger has booked, and does not answer until the block ends.

        Each is the first with its key. A worker that has thawed also makes calls that others have finished meanwhile,
        and nobody makes those again.
        """
        calls = []

        def calling(nodes):
            if not is_time():
                return None
            with self.ledger.holding(_is_made_again_at_once):
                time.sleep(0.5)
                held = [entry for entry in list(self.ledger.held) if _is_made_again_at_once(entry)]
                for node in dice.sample(nodes, len(nodes)) if held else ():
                    ports = node.ports()
                    if own := [entry for entry in held if entry.port in ports and self.ledger.is_alone(entry)]:
                        calls.extend(own)
                        self._watched.update(entry.key for entry in own)
                        return [node]
            return None

        with self.ledger.holding(calls.__contains__), self._node("worker", dice, calling) as node:
            yield node, calls

    def _freeze_in_a_transaction(self, node):
        """That is the worst moment. If none comes soon, any will do."""
        give_up_at = time.monotonic() + 1.5
        while True:
            node.signal(signal.SIGSTOP)
            if (locking := node.connections(_IN_A_TRANSACTION)) or time.monotonic() > give_up_at:
                return locking
            node.signal(signal.SIGCONT)
            time.sleep(0.01)

    def _taken_over(self, calls, since):
        """Notes and gives the seconds until each call came again."""
        while not all(map(self.ledger.repeated_at, calls)) and time.time() < since + _LONGEST_WATCH:
            time.sleep(0.2)
        times = [(self.ledger.repeated_at(call) or math.inf) - since for call in calls]
        self.journal.takeovers += [(call.key, seconds) for call, seconds in zip(calls, times, strict=True)]
        return times
