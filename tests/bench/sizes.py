"""Each case at one size and at ten times that. Its time and its write-ahead log may grow at most 15 times."""

import json
import os
import time
from datetime import timedelta

import urllib3

from tests.bench.figures import Figure, by_clients, completed, publish, span
from tests.bench.portal import viewer
from workflows import sdk
from workflows.db import database
from workflows.models import JobRun, Run

MOST = 15
NOTHING = {"kind": "call", "tool": "test.nothing"}
BRIEF = "id: brief\nsteps: [{id: one, kind: assign, set: {n: 1}, next: two}, {id: two, kind: end}]"
HEAR = """
id: hear
state: {n: 0}
steps:
  - {id: wait, kind: signal, signal: go, next: take}
  - id: take
    kind: signal
    signal: line
    set: {n: "${ state.n + 1 }"}
    next: [{to: take, when: state.n < input.count}, done]
  - {id: done, kind: end}
"""
CARRY = """
id: carry
state: {document: "${ input.document }", n: 0}
output: {n: "${ state.n }"}
steps:
  - id: count
    kind: call
    tool: test.nothing
    set: {n: "${ state.n + 1 }"}
    next: [{to: count, when: state.n < input.steps}, done]
  - {id: done, kind: end}
"""


def measure(server):
    server.api("POST", "/retention-policies", {"days": 1, "workflow": publish(BRIEF)})
    for what, case, size in CASES:
        seconds, log = sorted(case(server, size) for _ in range(3))[1]
        more_seconds, more_log = case(server, size * 10)
        yield Figure(f"{what}, {size * 10:,}: time", more_seconds, "s")
        yield Figure(f"{what}, {size * 10:,}: log", more_log / 2**20, "MB")
        yield Figure(f"{what}, against {size:,}: time", more_seconds / seconds, "times", at_most=MOST)
        yield Figure(f"{what}, against {size:,}: log", more_log / log, "times", at_most=MOST)
    yield from _page(server)


def _page(server):
    headers, found = viewer("sizes"), {}
    for count in (200, 2_000):
        steps = [{"id": f"s{n}", "kind": "assign", "set": {"n": n}, "next": f"s{n + 1}"} for n in range(count - 1)]
        workflow = publish(json.dumps({"id": "long", "steps": [*steps, {"id": f"s{count - 1}", **NOTHING}]}), "sizes")
        (run,) = completed([sdk.start(workflow, {}, tenant="sizes").id])
        began = time.perf_counter()
        page = urllib3.request("GET", f"{server.url}/admin/workflows/run/{run.id}/change/", headers=headers, timeout=60)
        assert b'id="path"' in page.data
        found[count] = time.perf_counter() - began
    yield Figure("the page of a run with 2,000 steps", len(page.data) / 1024, "KB", at_most=400)
    yield Figure("the page, against 200 steps: time", found[2_000] / found[200], "times", at_most=MOST)


def _log():
    return database.execute("SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")[0][0]


def _run(definition, **input):
    """The seconds and the bytes of log that one run takes."""
    workflow, before = publish(definition), _log()
    return span(completed([sdk.start(workflow, input).id])), _log() - before


def _state(server, steps):
    """The value grows with the steps, to 1 MB at 50. It is random, so that PostgreSQL cannot compress it."""
    return _run(CARRY, steps=steps, document=os.urandom(steps * 10_000).hex())


def _retention(server, count):
    by_clients(lambda n: sdk.start("brief", {}, idempotency_key=f"{count} {n}"), range(count))
    Run.objects.filter(workflow="brief").update(ended_at=database.now() - timedelta(days=2))
    before, job = _log(), server.api("POST", "/jobs/retention/run", {})
    while (ended := JobRun.objects.get(id=job["id"])).ended_at is None:
        time.sleep(0.05)
    assert ended.counts["runs_deleted"] == count
    return (ended.ended_at - ended.created_at).total_seconds(), _log() - before


def _each(count, **each):
    step = {"id": "a", "kind": "call", "tool": "test.echo", "input": {"n": "${ item }"}}
    each |= {"items": "${ input.items }"}
    return _run(json.dumps({"id": "many", "steps": [step | {"each": each}]}), items=list(range(count)))


def _until(server, count):
    return _each(count, until=f"size(results.filter(r, r.n >= 0)) == {count}")


def _wide(server, count):
    return _each(count, concurrency=count)


def _fork(server, count):
    branches = [{"id": f"b{n}", **NOTHING, "next": "meet"} for n in range(count)]
    fork = {"id": "split", "kind": "fork", "next": [branch["id"] for branch in branches]}
    return _run(json.dumps({"id": "fork", "steps": [fork, *branches, {"id": "meet", "kind": "join"}]}))


def _signals(server, count):
    """They are all buffered, and then taken one by one."""
    workflow, before = publish(HEAR), _log()
    run = sdk.start(workflow, {"count": count}).id
    for n in range(count):
        sdk.signal(run, "line", {"n": n})
    sdk.signal(run, "go")
    return span(completed([run])), _log() - before


CASES = [
    ("items all at once", _wide, 100),
    ("branches of a fork", _fork, 100),
    ("buffered signals", _signals, 100),
    ("items with an `until` over `results`", _until, 200),
    ("runs that retention deletes", _retention, 200),
    ("steps that carry a large value", _state, 5),
]
