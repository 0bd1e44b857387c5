import pytest
from django.db import transaction

from tests.support.bus import deliver_first, work
from tests.support.waiting import in_thread, until_blocked
from workflows import sdk
from workflows.models import KeyWait

HEAR = "id: hear\nsteps: [{id: hear, kind: signal, signal: paid, key: '${ input.key }', set: {sum: '${ result.sum }'}}]"
LATER = """
id: later
steps:
  - {id: first, kind: signal, signal: go, next: hear}
  - {id: hear, kind: signal, signal: paid, set: {sum: "${ result.sum }"}}
"""


def pay(api, key, total, **more):
    return api.post("/signals", {"name": "paid", "key": key, "payload": {"sum": total}, **more})


def test_early_signals_are_consumed_oldest_first(api):
    run = api.run(LATER)
    first, second = api.signal(run, "paid", sum=1), api.signal(run, "paid", sum=2)
    api.signal(run, "go")
    assert api.output(run) == {"sum": 1}
    assert [bool(api.get(f"/signals/{sent['id']}")["consumed_at"]) for sent in (first, second)] == [True, False]


def test_a_signal_that_lands_while_the_run_begins_to_wait_is_matched(api):
    run = api.run(LATER)
    with transaction.atomic():
        sdk.signal(run, "go")
        callback = in_thread(sdk.signal, run, "paid", {"sum": 5})
        until_blocked()
    callback.result()
    assert api.output(run) == {"sum": 5}


def test_a_keyed_signal_that_lands_before_the_wait_commits_is_matched(api):
    api.publish(HEAR)
    with transaction.atomic():
        run = sdk.start("hear", {"key": "A"}, tenant=api.tenant).id
        in_thread(lambda: (pay(api, "A", 5), work())).result()
    assert api.output(run) == {"sum": 5}


def test_a_keyed_signal_goes_to_the_longest_waiting_step_only(api):
    api.publish(HEAR)
    first, second, other = (api.start("hear", key=key) for key in "AAB")
    pay(api, "A", 5)
    assert [api.settled(run)["status"] for run in (first, second, other)] == ["completed", "waiting", "waiting"]


def test_a_signal_past_its_ttl_does_not_match_although_it_is_still_stored(api, clock):
    sent = pay(api, "A", 5, ttl="1h")
    clock.advance("1h")
    assert api.settled(api.run(HEAR, key="A"))["status"] == "waiting"
    assert api.get(f"/signals/{sent['id']}")["consumed_at"] is None


def test_a_signal_that_was_alive_during_the_wait_matches_after_an_outage(api, clock):
    run = api.run(HEAR, key="A")
    pay(api, "A", 5, ttl="1m")
    clock.advance("1h")
    assert api.output(run) == {"sum": 5}


def test_a_keyed_signal_is_kept_if_its_step_is_withdrawn_while_it_is_being_matched(api):
    first = api.run(HEAR, key="A")
    pay(api, "A", 5)
    with transaction.atomic():
        api.post(f"/runs/{first}/cancel")
        matcher = in_thread(work)
        until_blocked()
    matcher.result()
    assert api.output(api.start("hear", key="A")) == {"sum": 5}
    assert not KeyWait.objects.of(api.tenant).exists()


def test_a_keyed_signal_stays_in_its_tenant(api):
    run = api.run(HEAR, key="A")
    pay(api.new_tenant(), "A", 5)
    assert api.settled(run)["status"] == "waiting"


def test_a_repeated_signal_is_stored_once(api):
    run = api.run(LATER)
    for path, body in ((f"/runs/{run}/signals", {"name": "paid"}), ("/signals", {"name": "paid", "key": "A"})):
        first, again = (api.post(path, body, {"Idempotency-Key": "k"}) for _ in range(2))
        assert first["id"] == again["id"]
        assert api.refusal("POST", path, body | {"payload": 1}, {"Idempotency-Key": "k"}) == (
            409,
            "idempotency_conflict",
        )
    assert len(api.list("/signals")) == 2


def test_an_ended_run_refuses_a_signal(api):
    run = api.run("id: quick\nsteps: [{id: done, kind: end}]")
    assert api.refusal("POST", f"/runs/{run}/signals", {"name": "paid"}) == (409, "run_ended")
    assert api.list("/signals") == []


def test_a_stored_keyed_signal_is_consumed_on_entry_and_before_a_newer_one_for_the_run(api):
    run = api.run(LATER.replace("signal: paid,", "signal: paid, key: A,"))
    pay(api, "A", 1)
    api.signal(run, "paid", sum=2)
    api.signal(run, "go")
    assert api.get(f"/runs/{run}")["output"] == {"sum": 1}


def test_a_step_that_is_entered_later_does_not_take_the_signal_of_one_that_waits(api):
    first = api.run(HEAR, key="A")
    pay(api, "A", 1)
    second = api.start("hear", key="A")
    assert [api.settled(run)["status"] for run in (first, second)] == ["completed", "waiting"]


@pytest.mark.parametrize(("sent_after", "status"), [("59m", "completed"), ("61m", "incident")])
def test_in_a_backlog_a_keyed_signal_beats_the_timeout_only_if_it_came_first(api, clock, sent_after, status):
    run = api.run(HEAR.replace("signal: paid,", "signal: paid, timeout: 1h,"), key="A")
    clock.advance(sent_after)
    pay(api, "A", 5)
    clock.advance("1d")
    deliver_first("timer")
    assert api.get(f"/runs/{run}")["status"] == status
