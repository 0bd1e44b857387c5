"""Races, forced at every statement: after the nth of one operation, its rival starts on a second connection.

The first goes on once the rival has finished, or waits for a lock. Each race is a generator, which sets the scene,
yields the two operations, and then judges what came of them.
"""

import itertools
import json
import threading
import uuid
from concurrent.futures import wait
from contextlib import closing, suppress

import psycopg
import pytest

from connectors.webhooks import lanes
from tests.connectors.support import connect as connect_to
from tests.connectors.support import definition
from tests.connectors.webhooks import helpers as webhooks
from tests.connectors.webhooks.test_schemes import SENDERS, hook_for
from tests.connectors.webhooks.test_triggers import UPSERT
from tests.runtime.test_calls import UNDOABLE
from tests.runtime.test_children import HOP, LEAF, PARENT
from tests.runtime.test_signals import HEAR, pay
from tests.support.bus import claim, work
from tests.support.waiting import in_thread
from workflows import bus, sdk
from workflows.bus import dispatch
from workflows.db import database
from workflows.models import Run

_BLOCKED = "SELECT FROM pg_locks WHERE NOT granted"
COUNT = """
id: count
state: {sum: 0}
steps: [{id: hear, kind: signal, signal: add, set: {sum: "${ state.sum + result }"}, next: hear}]
"""
IN_TIME = """
id: in-time
steps:
  - {id: wait, %s, timeout: 1h, next: early, on_timeout: late}
  - {id: early, kind: end, output: early}
  - {id: late, kind: end, output: late}
"""


def worker(queue):
    """Of the oldest wakeup that is due, which it has claimed already."""
    (claimed,) = claim(queue)
    return lambda: [dispatch.deliver(left) for left in dispatch.deliver_together([claimed])]


def two_signals_both_count(api, clock):
    api.publish(COUNT)
    while True:
        run = api.start("count")
        yield [lambda n=n, run=run: sdk.signal(run, "add", n) for n in (1, 2)]
        assert api.settled(run)["state"] == {"sum": 3}


def a_signal_or_its_timeout_wins(api, clock):
    api.publish(IN_TIME % "kind: signal, signal: go")

    def signal():
        with suppress(sdk.Refused):
            return sdk.signal(run, "go") or "early"

    while True:
        run = api.start("in-time")
        clock.advance("1h")
        _, taken = yield worker(bus.ENGINE), signal
        assert api.output(run) == (taken or "late")


def an_approval_or_its_deadline_wins(api, clock):
    api.publish(IN_TIME % "kind: task")
    while True:
        address = f"/tasks/{api.task(run := api.start('in-time'), 'wait')}/complete"
        clock.advance("1h")
        _, reply = yield worker(bus.ENGINE), lambda address=address: api.send("POST", address)
        assert (reply.status_code, api.output(run)) in ((200, "early"), (409, "late"))
        assert reply.status_code == 200 or "withdrawn" in reply.json()["detail"]


def a_charge_that_meets_a_cancel_is_never_made_or_is_refunded(api, clock):
    api.publish(UNDOABLE.replace("on_timeout: ask", "next: ask"))
    while True:
        run = api.start("charge")
        yield lambda: work(bus.CALLS), lambda run=run: api.post(f"/runs/{run}/cancel")
        assert api.settled(run)["status"] == "cancelled"
        assert len(api.service.requests("/charge")) == len(api.service.requests("/refund"))


def a_cancel_that_meets_a_claim_recalls_the_charge_or_refunds_it(api, clock):
    for first, rival in a_charge_that_meets_a_cancel_is_never_made_or_is_refunded(api, clock):
        yield rival, first


def a_cancel_reaches_a_child_that_continues_in_that_moment(api, clock):
    for each in (LEAF, HOP, PARENT % "hop"):
        api.publish(each)

    def hop():
        with suppress(sdk.Refused):
            sdk.signal(Run.objects.get(parent=parent, workflow="hop").id, "hop")

    while True:
        api.settled(parent := api.start("parent"))
        api.post(f"/runs/{parent}/cancel")
        yield worker(bus.ENGINE), hop
        assert api.settled(parent)["status"] == "cancelled"


def one_keyed_signal_goes_to_the_step_that_waited_and_not_to_a_new_one(api, clock):
    api.publish(HEAR)
    for key in map(str, itertools.count()):
        api.settled(first := api.start("hear", key=key))
        pay(api, key, 5)
        _, second = yield worker(bus.ENGINE), lambda key=key: api.start("hear", key=key)
        assert [api.settled(run)["status"] for run in (first, second)] == ["completed", "waiting"]


def an_event_whose_run_ends_in_that_moment_is_heard_by_it_or_by_a_new_one(api, clock):
    webhooks.connect(api)
    hook = webhooks.Hook(api, "[{id: hear, kind: signal, signal: news, set: {n: '${ result.n }'}}]", **UPSERT)
    for key in map(str, itertools.count()):
        run = api.post("/runs", {"workflow": "flow", "business_key": key})["id"]
        hook.send({"key": key, "n": 1})
        yield worker(bus.ENGINE), lambda run=run: api.send("POST", f"/runs/{run}/terminate")
        assert [
            each.snapshot.output for each in Run.objects.of(api.tenant).filter(business_key=key, status="completed")
        ] == [{"n": 1}]


def two_requests_that_share_events_store_each_once(api, clock):
    hook = hook_for(api, "line")

    def send(*ids):
        body = json.dumps({"destination": "U1", "events": [{"type": "a", "webhookEventId": each} for each in ids]})
        return hook.post(body, SENDERS["line"][0](body.encode(), webhooks.WHSEC)).json()["deliveries"]

    while True:
        a, b = uuid.uuid4().hex, uuid.uuid4().hex
        first, second = yield (lambda a=a, b=b: send(a, b)), (lambda a=a, b=b: send(b, a))
        assert len(first + second) == 2


def no_delivery_is_left_waiting_for_a_lane(api, clock):
    webhooks.subscribe(api, "run.completed")
    api.publish(webhooks.QUICK)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lanes, "LANES", 1)
        while True:
            runs = [api.start("quick"), api.start("quick")]
            yield worker(bus.CALLS), worker(bus.CALLS)
            assert [webhooks.statuses(api, f"run={run}") for run in runs] == [["delivered"]] * 2


def a_replay_that_meets_an_attempt_is_sent_afterwards(api, clock):
    webhooks.subscribe(api, "run.completed")
    api.publish(webhooks.QUICK)

    def replay():
        sent_before = len(api.service.received)
        api.post(f"/deliveries/{delivery['id']}/replay")
        return sent_before

    while True:
        (delivery,) = api.list(f"/deliveries?run={api.start('quick')}")
        _, sent_before = yield worker(bus.CALLS), replay
        assert webhooks.statuses(api, f"run={delivery['run']}") == ["delivered"]
        assert len(api.service.received) > sent_before


def a_turn_passes_on_when_its_call_is_cancelled_in_that_moment(api, clock):
    connect_to(api, "http", {"base_url": api.service.url}, rate_limit={"concurrency": 1})
    api.publish(definition("http.request", {"path": "/a"}))
    while True:
        api.post("/connections/it/pause")
        first, second = api.start("call"), api.start("call")
        work()
        yield (lambda run=first: api.post(f"/runs/{run}/cancel")), lambda: api.post("/connections/it/resume")
        clock.advance("1s")
        assert [api.settled(run)["status"] for run in (first, second)] == ["cancelled", "completed"]


def interleave(first, rival, gap):
    """Gives both results, or nothing if the first has fewer statements than that."""
    execute, own, count, started = psycopg.Cursor.execute, threading.current_thread(), itertools.count(1), []

    def counting(cursor, *arguments, **options):
        execute(cursor, *arguments, **options)
        if threading.current_thread() is own and next(count) == gap:
            started.append(running := in_thread(rival))
            with closing(database.connect("test")) as onlooker:
                for _ in range(200):  # and no longer, because it may be waiting for a lock within this process
                    if wait([running], 0.005).done or execute(onlooker.cursor(), _BLOCKED).rowcount:
                        break
        return cursor

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg.Cursor, "execute", counting)
        result = first()
    return started and (result, started[0].result(60))


@pytest.mark.servers
@pytest.mark.parametrize(
    "race",
    [
        two_signals_both_count,
        a_signal_or_its_timeout_wins,
        an_approval_or_its_deadline_wins,
        a_charge_that_meets_a_cancel_is_never_made_or_is_refunded,
        a_cancel_that_meets_a_claim_recalls_the_charge_or_refunds_it,
        a_cancel_reaches_a_child_that_continues_in_that_moment,
        one_keyed_signal_goes_to_the_step_that_waited_and_not_to_a_new_one,
        an_event_whose_run_ends_in_that_moment_is_heard_by_it_or_by_a_new_one,
        two_requests_that_share_events_store_each_once,
        no_delivery_is_left_waiting_for_a_lane,
        a_replay_that_meets_an_attempt_is_sent_afterwards,
        a_turn_passes_on_when_its_call_is_cancelled_in_that_moment,
    ],
)
def test_in_every_order(api, clock, caplog, race):
    with closing(race(api, clock)) as rounds:
        operations, gap = next(rounds), 1
        while results := interleave(*operations, gap):
            operations, gap = rounds.send(results), gap + 1
    assert gap > 2
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
