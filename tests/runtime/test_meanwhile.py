"""What happens while a worker is in the middle of something."""

import threading
import time
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace
from uuid import UUID

import pytest
from django.conf import settings
from django.db import OperationalError, connection, transaction

from config.processes import node
from tests.connectors.webhooks.helpers import subscribe
from tests.runtime.test_branches import INSTALMENTS
from tests.runtime.test_calls import PAY, PYTHON, in_flight
from tests.support.bus import claim, work
from tests.support.waiting import eventually, in_thread, until_blocked
from workflows import bus, sdk
from workflows.bus import dispatch
from workflows.bus.deadlines import deadlines
from workflows.db import database, idle_timeout
from workflows.runtime import commit
from workflows.runtime.store import Cause

REVIEWS = """
id: reviews
state: {round: 0}
steps:
  - {id: split, kind: fork, next: [medical, legal]}
  - {id: medical, kind: task, next: meet}
  - {id: legal, kind: task, next: meet}
  - {id: meet, kind: join, set: {round: "${ state.round + 1 }"}, next: [{to: split, when: state.round < 2}, done]}
  - {id: done, kind: end}
"""


def test_a_deadline_that_passes_while_a_tool_asks_whether_it_is_cancelled_is_not_forgotten(api, tool, monkeypatch):
    """The answer from the database, that the step still runs, arrives after the deadline has abandoned the attempt."""
    asking, aborted, answers = threading.Event(), threading.Event(), []

    def answer_slowly(*arguments):
        result = database.execute(*arguments)
        asking.set()
        assert aborted.wait(60)
        return result

    def ask(input, context):
        eventually(lambda: answers.append(context.cancelled) or asking.is_set())

    slow = SimpleNamespace(**vars(database) | {"execute": answer_slowly})
    monkeypatch.setattr("workflows.calls.in_flight.database", slow)
    tool(ask)
    run = api.run(PYTHON % "retry: {max_attempts: 1, attempt_timeout: 1h}")
    worker = in_thread(work, bus.CALLS)
    assert asking.wait(60)
    deadlines.enforce(time.monotonic() + 3601)
    assert eventually(lambda: api.list(f"/incidents?run={run}"))[0]["error"]["code"] == "attempt_timeout"
    aborted.set()
    worker.result(60)
    assert answers[-1] is True


def test_a_refund_that_is_under_way_finishes_however_often_cancel_is_pressed(api, service):
    run = api.run(INSTALMENTS)
    work()
    api.post(f"/runs/{run}/cancel")
    finish = in_flight(service, "/refund")
    assert api.post(f"/runs/{run}/cancel")["status"] == "compensating"
    finish()
    assert api.settled(run)["status"] == "cancelled"
    assert [entry["status"] for entry in api.list(f"/runs/{run}/compensations")] == ["completed"] * 3
    assert [request.json["n"] for request in service.requests("/refund")] == [2, 1, 0]


def test_round_ones_reviews_do_not_count_in_round_two(api):
    run = api.run(REVIEWS)
    first_legal = api.task(run, "legal")
    for step in ("medical", "legal", "medical"):
        api.finish(run, step)
    api.post(f"/tasks/{first_legal}/complete", {"outcome": "done"})  # a repeat, from an old tab
    assert ([task["step"] for task in api.open_tasks(run)], api.settled(run)["state"]) == (["legal"], {"round": 1})
    api.finish(run, "legal")
    assert api.output(run) == {"round": 2}


def test_a_loop_that_never_waits_lets_another_run_pass_and_can_be_cancelled_half_way(api):
    spinning = api.run("id: spin\nmax_loop_iterations: 100000\nsteps: [{id: spin, kind: assign, next: spin}]")
    other = api.run("id: nap\nsteps: [{id: nap, kind: timer, duration: 1ms}]")
    for _ in range(2):
        dispatch.deliver(*claim(bus.ENGINE))
    assert [api.get(f"/runs/{run}")["status"] for run in (spinning, other)] == ["running", "completed"]
    api.post(f"/runs/{spinning}/cancel")
    assert work() <= 1
    assert api.get(f"/runs/{spinning}")["status"] == "cancelled"


def test_a_result_keeps_what_reached_its_run_during_the_call(api, service):
    run = api.run(PAY % "next: hear}\n  - {id: hear, kind: signal, signal: go, set: {go: '${ result.v }'}")
    finish = in_flight(service, "/pay")
    api.signal(run, "go", v=7)
    finish()
    assert api.output(run) == {"n": 1, "go": 7}


def test_a_subscriber_who_came_during_the_last_call_hears_of_the_runs_end(api, service):
    api.run(PAY % "")
    finish = in_flight(service, "/pay")
    subscribe(api, "run.completed")
    finish()
    assert [request.json["type"] for request in service.requests("/erp")] == ["run.completed"]


@pytest.fixture
def impatient(clock, monkeypatch):
    """As in a node, with a shorter limit."""
    monkeypatch.setattr(idle_timeout, "_limit", timedelta(milliseconds=500))
    node.release_connections()
    yield
    node.release_connections()


def test_a_node_that_freezes_in_a_transaction_loses_its_locks_and_its_writes(api, request):
    run = api.run("id: hear\nsteps: [{id: hear, kind: signal, signal: go, set: {by: '${ result }'}}]")
    request.getfixturevalue("impatient")
    with closing(connection), pytest.raises(OperationalError), transaction.atomic():  # noqa: PT012
        sdk.signal(run, "go", "the frozen one")
        in_thread(sdk.signal, run, "go", "another").result(60)
        database.now()
    assert api.output(run) == {"by": "another"}


def test_a_node_has_one_transaction_in_line_for_a_run_and_the_rest_hold_no_connection(api, request):
    run = api.run("id: hear\nsteps: [{id: hear, kind: signal, signal: never}]")
    request.getfixturevalue("impatient")
    count, arrived = 2 * settings.DATABASES["default"]["OPTIONS"]["pool"]["max_size"], threading.Semaphore(0)

    def lock():
        database.now()
        arrived.release()
        with commit.locked(api.tenant, UUID(run), Cause()):
            pass

    with database.connect("rival") as rival, rival.transaction():
        rival.execute("SELECT FROM workflows_run WHERE id = %s FOR UPDATE", [run])
        threads = [in_thread(lock) for _ in range(count)]
        assert all(arrived.acquire(timeout=10) for _ in range(count))
        until_blocked()
        assert database.execute("SELECT count(*) FROM pg_locks WHERE NOT granted") == [(1,)]
    assert [thread.result(60) for thread in threads] == [None] * count


def test_a_call_that_is_taken_over_is_made_again_without_queueing(api, clock, tool):
    seen = []
    tool(lambda given, context: seen.append((given, context.attempt)))
    run = api.run(PYTHON % "name: Pay")
    claim(bus.CALLS)
    clock.advance("11s")
    dispatch.deliver(*claim(bus.CALLS))
    assert (seen, api.get(f"/runs/{run}")["status"]) == ([({"n": 1}, 2)], "completed")
