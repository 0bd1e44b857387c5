import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from config.celery import app
from connectors.webhooks import periods, retention
from tests.support.bus import work
from tests.webhooks.helpers import Hook, connect
from workflows.jobs import timetable
from workflows.runtime.retention import delete_runs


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


def test_a_delivery_outlasts_its_run(api):
    connect(api)
    hook = Hook(api)
    hook.send({})
    (delivery,) = hook.deliveries()
    with transaction.atomic():
        delete_runs(api.tenant, [delivery["run"]])
    assert (api.list("/runs"), hook.deliveries()) == ([], [delivery])
    assert "since deleted" in api.pages().get(f"/admin/connectors/delivery/{delivery['id']}/change/").text


@pytest.mark.parametrize("text", ["0", "-1", "90d", "99999999999"])
def test_a_period_that_makes_no_sense_is_refused_by_name(monkeypatch, text):
    monkeypatch.setenv("STEPWELL_DELIVERY_DAYS", text)
    with pytest.raises(ImproperlyConfigured, match="STEPWELL_DELIVERY_DAYS"):
        periods._days("STEPWELL_DELIVERY_DAYS", 90)
