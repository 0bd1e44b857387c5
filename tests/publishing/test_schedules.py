import time
from datetime import timedelta

import pytest
from django.db import transaction

from tests.publishing.helpers import HOURLY, fates, flow, live, planned, publication
from tests.support.bus import claim, work
from tests.support.waiting import in_thread, until_blocked
from workflows import bus
from workflows.bus import dispatch
from workflows.models import ScheduledAction
from workflows.publishing import firing, schedules


@pytest.fixture(autouse=True)
def at(clock, monkeypatch):
    """Moves to a time of the first day, and does what is due, as a worker that has long been running."""
    monkeypatch.setattr(firing, "_process_began", time.monotonic() - 3600)
    clock.set("2030-01-01T00:10:00Z")
    return lambda moment: (clock.set(f"2030-01-01T{moment}Z"), work())


def test_each_instant_starts_one_run_that_can_be_traced_to_its_trigger(api, at):
    live(api, HOURLY)
    for moment in ("00:59:00", "01:00:00", "01:30:00", "02:00:00"):
        at(moment)
    assert planned(api) == ["2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z"]
    run = api.list("/firings?workflow=flow&trigger=hourly&outcome=started")[0]["run"]
    assert api.list(f"/runs/{run}/events")[0]["cause"] == "trigger hourly, planned for 2030-01-01T02:00:00Z"
    assert api.list("/triggers")[0]["next_times"] == [f"2030-01-01T0{hour}:00:00Z" for hour in range(3, 8)]
    assert api.new_tenant().list("/firings") == []


@pytest.mark.parametrize(("night", "fixed"), [("2030-03-31", "01:00"), ("2030-10-27", "00:30")])
def test_on_the_nights_when_the_clocks_change_a_fixed_time_fires_once_and_an_hourly_job_every_real_hour(
    api, clock, night, fixed
):
    clock.set(f"{night}T00:10:00+01:00")
    berlin = HOURLY | {"timezone": "Europe/Berlin"}
    live(api, berlin, berlin | {"id": "fixed", "cron": "30 2 * * *"})
    for _ in range(8):
        clock.advance("30m")
        work()
    times = {name: api.list(f"/firings?outcome=started&trigger={name}")[::-1] for name in ("hourly", "fixed")}
    assert [each["scheduled_at"][11:16] for each in times["hourly"]] == ["00:00", "01:00", "02:00", "03:00"]
    assert [each["scheduled_at"][11:16] for each in times["fixed"]] == [fixed]


@pytest.mark.parametrize(
    ("policy", "back", "expected"),
    [
        ("latest", "03:20:00", ["missed", "missed", "started"]),
        ("all", "03:20:00", ["started", "started", "started"]),
        ("none", "03:20:00", ["missed", "missed", "missed"]),
        ("none", "03:00:05", ["missed", "missed", "started"]),
    ],
)
def test_after_an_outage_the_policy_applies_and_each_skip_is_recorded(api, at, policy, back, expected):
    live(api, HOURLY | {"catch_up": policy})
    at(back)
    at("04:00:00")
    assert fates(api) == list(zip(["01:00", "02:00", "03:00", "04:00"], [*expected, "started"], strict=True))
    assert len(planned(api)) == expected.count("started") + 1


def test_a_worker_that_started_after_the_instant_has_missed_it(api, at, monkeypatch):
    live(api, HOURLY | {"catch_up": "none"})
    monkeypatch.setattr(firing, "_process_began", time.monotonic())
    at("01:00:50")
    assert fates(api) == [("01:00", "missed")]


def test_a_worker_that_is_a_little_behind_drops_nothing(api, at, monkeypatch):
    monkeypatch.setattr(firing, "_BEHIND", timedelta(seconds=50))  # so that a slow machine stays within it
    live(api, HOURLY | {"cron": "0,1 0 1 * * *"})
    at("01:00:01")
    assert planned(api) == ["2030-01-01T01:00:00Z", "2030-01-01T01:00:01Z"]


@pytest.mark.parametrize(
    ("policy", "busy_for", "expected"),
    [("none", "5m", "started"), ("latest", "5m", "started"), ("none", "1m", "missed"), ("latest", "1m", "missed")],
)
def test_an_instant_that_waited_behind_a_burst_is_not_missed(api, clock, policy, busy_for, expected):
    live(api, HOURLY | {"cron": "0,3 * * * *", "catch_up": policy})
    clock.set("2030-01-01T01:04:30Z")
    (claimed,) = claim(bus.ENGINE)
    claimed.busy_since = clock.now() - timedelta(minutes=int(busy_for[0]))
    dispatch.deliver(claimed)
    assert fates(api)[0] == ("01:00", expected)


def test_a_worker_that_never_catches_up_applies_the_policy(api, clock):
    live(api, HOURLY | {"catch_up": "none"})
    clock.set("2030-01-01T01:11:00Z")
    (claimed,) = claim(bus.ENGINE)
    claimed.busy_since = clock.now() - timedelta(hours=1)
    dispatch.deliver(claimed)
    assert fates(api) == [("01:00", "missed")]


def test_an_outage_of_millions_of_instants_is_one_wakeup_and_a_bounded_record(api, clock):
    live(api, HOURLY | {"cron": "* * * * * *"})
    before = len(api.list("/runs"))
    clock.set("2031-01-01T00:00:00Z")
    dispatch.deliver(*claim(bus.ENGINE))
    started, rest, *single = api.list("/firings")[:102]
    assert (len(api.list("/runs")) - before, started["outcome"]) == (1, "started")
    assert rest["scheduled_at"] < "2030-01-02" < "2030-12-31T23:59:58Z" < rest["through"] < started["scheduled_at"]
    assert {(each["reason"], each["through"]) for each in single} == {("missed", None)}


def test_overlap_skips_while_a_run_of_this_trigger_is_open(api, at):
    live(api, HOURLY | {"overlap": "skip"}, kind="task")
    api.start("flow")
    at("01:00:00")
    at("02:00:00")
    api.finish(api.list("/firings?outcome=started")[0]["run"], "only")
    at("03:00:00")
    assert fates(api) == [("01:00", "started"), ("02:00", "overlap"), ("03:00", "started")]


def test_overlap_counts_the_successor_of_a_run(api, at):
    api.publish("id: rest\nsteps: [{id: ask, kind: task}]")
    api.publish(flow(HOURLY | {"overlap": "skip"}).replace('"end"', '"continue_with", "workflow": "rest"'))
    at("01:00:00")
    at("02:00:00")
    assert fates(api) == [("01:00", "started"), ("02:00", "overlap")]


@pytest.mark.parametrize(
    ("input", "header", "reason"),
    [
        ({"n": "${ 1 / (scheduled_at.getHours() - 2) }"}, {}, "expression_error"),
        (
            {"n": "${ scheduled_at.getHours() }"},
            {"input_schema": {"properties": {"n": {"enum": [1, 3]}}}},
            "invalid_input",
        ),
        (
            {"n": "${ div(scheduled_at.getHours(), 3) }"},
            {"business_reference": {"key": "${ input.n }", "unique": True}},
            "duplicate_business_key",
        ),
    ],
)
def test_a_refused_start_is_recorded_and_the_trigger_goes_on(api, at, input, header, reason):
    live(api, HOURLY | {"input": input}, kind="task", **header)
    for hour in "123":
        at(f"0{hour}:00:00")
    assert fates(api) == [("01:00", "started"), ("02:00", reason), ("03:00", "started")]
    assert len(api.list("/runs")) == 2


def test_two_nodes_with_one_instant_start_one_run(api, clock):
    live(api, HOURLY)
    clock.set("2030-01-01T01:00:00Z")
    (expired,) = claim(bus.ENGINE)
    clock.advance("10s")
    (current,) = claim(bus.ENGINE)
    with transaction.atomic():
        firing.run_once(current)
        late = in_thread(firing.run_once, expired)
        until_blocked()
    assert isinstance(late.exception(), bus.Stale)
    assert len(planned(api)) == 1


def test_an_instant_that_is_planned_again_does_not_fire_again(api, at):
    live(api, HOURLY | {"catch_up": "all"})
    action = ScheduledAction.objects.get()
    at("01:00:00")
    schedules.plan(action)  # as it was before it fired
    at("02:00:00")
    assert planned(api) == ["2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z"]


@pytest.mark.parametrize("publication_first", [True, False])
@pytest.mark.parametrize("change", [{"overlap": "skip"}, {"cron": "0,30 * * * *"}])
def test_an_instant_that_meets_a_new_version_fires_once_and_by_that_version(api, clock, change, publication_first):
    live(api, HOURLY)
    clock.set("2030-01-01T01:00:01Z")
    api.publish(flow(HOURLY | change))
    for each in sorted(claim(bus.ENGINE, 2), key=lambda each: each.kind, reverse=not publication_first):
        dispatch.deliver(each)
    work()
    assert (planned(api), api.list("/runs")[0]["version"]) == (["2030-01-01T01:00:00Z"], 2)


def test_an_instant_that_a_new_cron_line_drops_is_recorded(api, clock, at):
    live(api, HOURLY)
    clock.set("2030-01-01T01:00:01Z")
    (overdue,) = claim(bus.ENGINE)
    live(api, HOURLY | {"cron": "30 * * * *"})
    dispatch.deliver(overdue)
    at("01:30:00")
    assert fates(api) == [("01:00", "replaced"), ("01:30", "started")]


def test_no_run_starts_after_an_unpublish_even_before_its_publication_is_applied(api, clock, at):
    live(api, HOURLY)
    clock.set("2030-01-01T01:00:01Z")
    api.post("/workflows/flow/unpublish")
    at("05:00:00")
    assert (planned(api), publication(api)["status"], fates(api)[-1]) == ([], "completed", ("05:00", "not_published"))
    api.post("/workflows/flow/publish")
    at("06:00:00")
    assert planned(api) == ["2030-01-01T06:00:00Z"]
