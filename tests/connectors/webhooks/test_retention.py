import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from config.celery import app
from connectors.webhooks import periods, retention
from tests.connectors.webhooks.helpers import Hook, connect, subscribe
from tests.support.bus import work
from workflows.jobs import timetable


def test_deliveries_go_after_90_days_and_those_held_or_audited_after_7_years(api, clock, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    connect(api)
    hook = Hook(api, when="event.id != 'audited'")
    for name in ("plain", "held", "audited"):
        hook.send({}, delivery=name)
    _, held, audited = hook.deliveries()
    api.post("/legal-holds", {"run": held["run"], "reason": "A dispute."})
    api.post(f"/deliveries/{audited['id']}/replay")
    work()

    def left_after(wait, **how):
        clock.advance(wait)
        api.post("/jobs/delivery-retention/run", how)
        return [each["external_id"] for each in hook.deliveries()]

    assert left_after("89d") == left_after("2d", dry_run=True) == ["plain", "held", "audited"]
    assert left_after("1s") == left_after("2400d") == ["held", "audited"]
    assert left_after("100d") == []


def test_beats_task_starts_the_job(api):
    app.tasks[timetable.entry(retention.JOB).task]()
    assert [each["job"] for each in api.list("/job-runs")] == ["delivery-retention"]


def delete_ended_runs(api, clock):
    api.post("/retention-policies", {"days": 1})
    clock.advance("2d")
    api.post("/jobs/retention/run")
    work()


def payloads(api):
    replies = (api.send("GET", f"/deliveries/{each['id']}/payload") for each in api.list("/deliveries")[::-1])
    return [reply.status_code == 200 and b"Ada" in reply.content for reply in replies]


def test_payloads_go_with_their_run_unless_it_is_held_and_a_repeat_starts_nothing(api, service, clock):
    connect(api)
    subscribe(api, "run.completed")
    hook = Hook(api)
    for name in ("plain", "held"):
        hook.send({"name": "Ada"}, delivery=name)
        work()
    plain, held = hook.deliveries()
    api.post("/legal-holds", {"run": held["run"], "reason": "A dispute."})
    delete_ended_runs(api, clock)
    assert payloads(api) == [False, False, True, True]
    assert "Ada" not in json.dumps(api.list(f"/deliveries?run={plain['run']}"))
    for each in api.list(f"/deliveries?run={plain['run']}"):
        assert api.refusal("POST", f"/deliveries/{each['id']}/replay", {"again": True}) == (409, "payload_deleted")
        page = api.pages().get(f"/admin/connectors/delivery/{each['id']}/change/").text
        assert ("its payload with it" in page, "Ada" in page, "/do/" in page) == (True, False, False)
    assert (hook.send({"name": "Ada"}, delivery="plain"), len(hook.deliveries())) == (200, 2)
    assert [run["id"] for run in api.list("/runs")] == [held["run"]]


def test_the_payload_of_a_signal_goes_with_the_run_that_took_it(api, clock):
    connect(api)
    hook = Hook(api, "[{id: hear, kind: signal, signal: paid, key: a}]", signal={"name": "paid", "key": "a"})
    hook.send({"name": "Ada"})
    hook.send({"name": "Ada"})
    work()
    api.output(api.start("flow"))
    delete_ended_runs(api, clock)
    assert payloads(api) == [False, True]


def test_a_delivery_on_its_way_keeps_its_payload_until_it_is_sent(api, service, clock, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 1)
    address = f"/subscriptions/{subscribe(api, 'run.*')['id']}"
    api.patch(address, {"active": False})
    api.run("id: quick\nsteps: [{id: done, kind: end, output: Ada}]")
    delete_ended_runs(api, clock)
    api.patch(address, {"active": True})
    work()
    assert (api.list("/runs"), any(b"Ada" in sent.body for sent in service.received)) == ([], True)
    api.post("/jobs/delivery-retention/run")
    work()
    assert [each["erased_at"] is not None for each in api.list("/deliveries")] == [True, True]


@pytest.mark.parametrize("text", ["0", "-1", "90d", "99999999999"])
def test_a_period_that_makes_no_sense_is_refused_by_name(monkeypatch, text):
    monkeypatch.setenv("STEPWELL_DELIVERY_DAYS", text)
    with pytest.raises(ImproperlyConfigured, match="STEPWELL_DELIVERY_DAYS"):
        periods._days("STEPWELL_DELIVERY_DAYS", 90)
