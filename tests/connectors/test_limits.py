"""Rate limits, concurrency and pausing: a call that waits uses no attempt and no worker."""

import pytest
from django.db import transaction

from connectors import throttle
from connectors.models import Connection, Ticket
from tests.connectors.support import attempts, connect, definition
from tests.support.bus import claim, work
from tests.support.service import Answer
from tests.support.waiting import eventually, in_thread, until_blocked
from workflows import bus
from workflows.bus import dispatch
from workflows.calls import connection_limits
from workflows.calls.connection_limits import Entry
from workflows.models import Run

CALL = definition("http.request", {"path": "/a", "query": {"n": "${ input.n }"}})


@pytest.fixture
def start(api, service):
    def start(count, rate_limit=None, paused=False):
        connect(api, "http", {"base_url": service.url}, rate_limit=rate_limit)
        if paused:
            api.post("/connections/it/pause")
        api.publish(CALL)
        return [api.start("call", n=n) for n in range(count)]

    return start


def made(service):
    work()
    return [int(request.target.partition("=")[2]) for request in service.received]


def test_a_rate_limit_lets_calls_go_in_order_and_uses_no_attempt(api, service, clock, start):
    runs = start(3, {"per_second": 1 / 60})
    assert (made(service), api.get("/connections/it")["waiting_calls"]) == ([0], 2)
    clock.advance("30s")
    assert work() == 0
    clock.advance("31s")
    assert made(service) == [0, 1]
    clock.advance("1h")
    assert made(service) == [0, 1, 2]
    assert [attempts(api, run) for run in runs] == [["succeeded"]] * 3
    assert not Ticket.objects.of(api.tenant).exists()


def test_a_backlog_bursts_to_at_most_half_the_rate(api, service, clock, start):
    start(5, {"per_second": 6}, paused=True)
    work()
    clock.advance("1h")
    api.post("/connections/it/resume")
    assert len(claim(bus.CALLS, 5)) == 3


def test_a_burst_queues_without_slots_or_the_connections_lock_and_keeps_its_order(api, service, clock, start):
    start(6, {"per_second": 1 / 60})
    with transaction.atomic():
        Connection.objects.of(api.tenant).select_for_update(no_key=True).get()
        assert in_thread(lambda: dispatch.deliver_together(claim(bus.CALLS, 6))).result(30) == []
    assert (made(service), api.get("/connections/it")["waiting_calls"]) == ([0], 5)
    clock.advance("61s")
    assert made(service) == [0, 1]


def test_a_call_whose_turn_has_come_and_an_unrelated_one_pass_the_rest_of_the_burst(api, start):
    runs = start(8, {"per_second": 1})
    assert dispatch.deliver_together(claim(bus.CALLS, 2)) == []
    work(bus.ENGINE)
    other = api.run("id: other\nsteps: [{id: go, kind: call, tool: http.request, input: {url: SERVICE/b}}]")
    assert {str(each.run_id) for each in claim(bus.CALLS, 3)} == {runs[0], runs[2], other}


def test_a_batch_leaves_a_call_whose_run_is_locked_or_was_cancelled_meanwhile(api, start):
    locked, cancelled, _ = start(3, paused=True)
    claims = claim(bus.CALLS, 3)
    api.post(f"/runs/{cancelled}/cancel")
    with transaction.atomic():
        Run.objects.select_for_update().get(id=locked)
        left = in_thread(dispatch.deliver_together, claims).result(30)
    assert [str(each.run_id) for each in left] == [locked, cancelled]


def test_a_batch_that_fails_after_parking_sends_no_call_twice(api, service, start, monkeypatch):
    start(2, {"concurrency": 1})
    park = connection_limits._park
    with monkeypatch.context() as broken:
        broken.setattr(connection_limits, "_park", lambda *arguments: park(*arguments) + 1)
        for left in dispatch.deliver_together(claim(bus.CALLS, 2)):
            dispatch.deliver(left)
    assert made(service) == [0, 1]


def test_two_workers_cannot_share_the_last_slot(api, service, start):
    runs, gate = start(2, {"concurrency": 1}), service.hold("/a")
    with transaction.atomic():
        Connection.objects.of(api.tenant).select_for_update().get()
        claims = in_thread(claim, bus.CALLS, 2).result(30)
        workers = [in_thread(dispatch.deliver, each) for each in claims]
        until_blocked(2)
    eventually(lambda: service.received and any(worker.done() for worker in workers))
    assert (work(), len(service.received)) == (0, 1)
    gate.set()
    for worker in workers:
        worker.result(30)
    assert sorted(made(service)) == [0, 1]
    assert [attempts(api, run) for run in runs] == [["succeeded"]] * 2


def test_a_dead_workers_slot_comes_back(api, service, clock, start):
    runs = start(2, {"concurrency": 1})
    (dying,) = claim(bus.CALLS)
    assert throttle.enter(dying, "it") is Entry.TAKES_ROOM
    assert made(service) == []
    clock.advance("11s")
    assert sorted(made(service)) == [0, 1]
    assert attempts(api, runs[0]) == ["lost", "succeeded"]


def test_a_turn_passes_on_when_its_call_is_cancelled(api, service, start):
    first, _ = start(2, {"concurrency": 1}, paused=True)
    work()
    api.post("/connections/it/resume")
    assert api.post(f"/runs/{first}/cancel")["status"] == "cancelled"
    assert made(service) == [1]


def test_a_paused_connection_holds_calls_without_polling(api, service, clock, start):
    (run,) = start(1, paused=True)
    work()
    clock.advance("30d")
    assert (work(), attempts(api, run)) == (0, [])
    assert api.member("olga", access="operator").post("/connections/it/resume", {"reason": "back"})["paused"] is False
    assert (made(service), attempts(api, run)) == ([0], ["succeeded"])


def test_lifting_a_limit_frees_the_queue(api, service, start):
    start(3, {"per_second": 0.001})
    assert made(service) == [0]
    api.patch("/connections/it", {"rate_limit": None})
    assert made(service) == [0, 1, 2]


@pytest.mark.parametrize(
    ("order", "status"), [("cancel", "cancelled"), ("pause", "paused"), ("terminate", "terminated")]
)
def test_an_order_that_comes_while_a_worker_has_the_claim_still_recalls_the_call(api, service, start, order, status):
    (run,) = start(1, paused=True)
    (claimed,) = claim(bus.CALLS)
    api.post(f"/runs/{run}/{order}")
    dispatch.deliver(claimed)
    assert api.settled(run)["status"] == status
    api.post("/connections/it/resume")
    assert (made(service), api.get("/connections/it")["waiting_calls"]) == ([], 0)


def test_a_runs_next_call_waits_too_and_can_be_cancelled(api, service):
    connect(api, "http", {"base_url": service.url}, rate_limit={"per_second": 0.001})
    run = api.run("""
id: twice
steps:
  - {id: one, kind: call, tool: http.request, connection: it, input: {path: /a}, next: go}
  - {id: go, kind: call, tool: http.request, connection: it, input: {path: /b}}
""")
    work()
    assert api.post(f"/runs/{run}/cancel")["status"] == "cancelled"
    assert (service.paths(), attempts(api, run)) == (["/a"], [])


@pytest.mark.parametrize(("retry", "count"), [({"delay": "0s"}, 5), ({"delay": "0s", "max_attempts": 2}, 2)])
def test_a_connectors_retry_profile_overrides_the_default_and_a_step_overrides_both(api, service, retry, count):
    connect(api, "slack", {"base_url": service.url}, {"bot_token": "xoxb-1"}, rate_limit={})
    service.answer("/chat.postMessage", *[Answer(503)] * 6)
    run = api.run(definition("slack.send", {"channel": "C1", "text": "Hi"}, retry=retry))
    api.incident(run)
    assert attempts(api, run) == ["failed"] * count
