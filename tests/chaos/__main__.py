"""`python -m tests.chaos [--seed N] [--runs N] [--faults N]`. It exits with 1 if a check fails, and keeps the logs."""

import argparse
import os
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")

import django

django.setup()

from tests.chaos import cases, checker, faults, summary  # noqa: E402
from tests.chaos.cluster import Cluster, stop, until  # noqa: E402
from tests.chaos.ledger import Ledger  # noqa: E402
from tests.chaos.traffic import Balancer, Traffic  # noqa: E402
from tests.chaos.users import DEFINITIONS, Journal, Users  # noqa: E402

TENANTS = ["north", "south"]  # only the first subscribes to the engine's events, and has the cron trigger
_SECONDS_PER_FAULT = 3
_STANDSTILL = 60  # seconds without a new event, after which what is open counts as stuck
_began = time.monotonic()


def say(text):
    print(f"{time.monotonic() - _began:6.1f} s  {text}", flush=True)


def run(folder, seed, runs, fault_count):
    """Gives the problems, by check."""
    with Ledger(flaky=True) as ledger, Cluster(folder) as cluster:
        cluster.start()
        balancer = Balancer(cluster.of("web"), journal := Journal())
        users = Users(balancer.send, journal)
        users.set_up(TENANTS[0], ledger)
        users.set_up(TENANTS[1], ledger, [name for name in DEFINITIONS if name != "tick"], subscribed=False)
        until(lambda: all(users.find_hook(tenant) for tenant in TENANTS), "the publications")
        say("The cluster is up.")

        harm, kinds = faults.Faults(cluster, ledger, journal, seed, say), faults.plan(seed, fault_count)
        evidence = checker.Evidence(cluster.query, journal, ledger.entries, TENANTS)
        seconds = _SECONDS_PER_FAULT * max(fault_count, 1)
        with Traffic(users, cluster.query, cases.mix(seed, TENANTS), runs, seconds) as traffic:
            harm.inflict(kinds, traffic)
            traffic.finish_cases()
            users.post(TENANTS[0], "/workflows/tick/unpublish")
            say("The last run has been started.")
            settle(evidence)
            traffic.finish_chores()
        stop(cluster.nodes, signal.SIGKILL)
        for text, count in Counter(text for node in cluster.nodes for text in node.exceptions()).most_common(10):
            say(f"The nodes logged {count} of: {text}")
        found = checker.problems(evidence)
        print(summary.table(seed, evidence, kinds, balancer.replies, time.monotonic() - _began))
        return found


def settle(evidence):
    """For as long as anything still happens, so that a slow machine only takes longer."""
    last, changed_at = None, time.monotonic()
    while time.monotonic() < changed_at + _STANDSTILL:
        if not (unfinished := {row for statement in checker.UNFINISHED.values() for row in evidence.rows(statement)}):
            return
        if (names := {text.partition(" due ")[0] for (text,) in unfinished}) != last:
            last, changed_at = names, time.monotonic()
        time.sleep(0.3)


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Runs a cluster under faults.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(100_000), help="Default: a random one.")
    parser.add_argument("--runs", type=positive, default=300, help="At least this many. Default: %(default)s.")
    parser.add_argument("--faults", type=positive, default=len(faults.SHARES), help="Default: one of each kind.")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="stepwell-chaos-", dir="/tmp"))
    say(f"Seed {options.seed}. The logs and the database are in {folder}.")
    found = run(folder, options.seed, options.runs, options.faults)
    for check, problems in found.items():
        print(f"\nThe check `{check}` found {len(problems)} problems:", *problems[:10], sep="\n  ")
    if found:
        sys.exit(f"\nFAILED with seed {options.seed}. The logs and the database stay in {folder}.")
    shutil.rmtree(folder)
    print("\nEvery check passed.")


main()
