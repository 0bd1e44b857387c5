import dataclasses

from tests.publishing.helpers import HOURLY, live
from tests.support.api import Api
from tests.support.bus import work
from workflows.jobs import catalog, clean_up, runs
from workflows.models import Signal, Wakeup


def test_clean_up_deletes_what_has_expired_and_keeps_what_is_needed(api, clock, run_job, monkeypatch):
    monkeypatch.setattr(clean_up, "_BATCH", 1)
    live(api, HOURLY, kind="task")
    for _ in range(2):
        clock.advance("1h")
        work()
    api.finish(api.list("/runs")[0]["id"], "only")
    api.post("/workflows/flow/unpublish")
    for key, ttl in (("a", "1h"), ("b", "1h"), ("c", "365d")):
        api.post("/signals", {"name": "paid", "key": key, "ttl": ttl}, {"Idempotency-Key": key})
    assert run_job("clean-up") == {}
    clock.advance("91d")
    deleted = {"signals": 2, "idempotency_keys": 3, "publications": 1, "firings": 1, "job_runs": 1}
    assert run_job("clean-up") == {f"{name}_deleted": count for name, count in deleted.items()}
    assert Signal.objects.of(api.tenant).get().key == "c"
    assert api.get("/workflows/flow")["publication"]["status"] == "completed"


def test_a_job_that_is_under_way_is_not_started_twice_and_gets_a_lost_wakeup_back(api):
    assert [api.send("POST", "/jobs/clean-up/run").status_code for _ in range(2)] == [201, 200]
    assert Wakeup.objects.all().delete()[0] == 1
    api.post("/jobs/clean-up/run")
    work()
    assert [run["status"] for run in api.list("/job-runs?job=clean-up")] == ["completed"]


def test_a_job_that_breaks_says_so_and_can_run_again(api, monkeypatch, run_job):
    monkeypatch.setitem(catalog.JOBS, "clean-up", dataclasses.replace(catalog.CLEAN_UP, run_once=lambda run: 1 / 0))
    api.post("/jobs/clean-up/run")
    work()
    assert "ZeroDivisionError" in api.list("/job-runs")[0]["error"]
    monkeypatch.undo()
    assert run_job("clean-up") == {}


def test_scheduled_runs_that_found_nothing_do_not_pile_up(api, run_job):
    run_job("reconcile")
    for _ in range(3):
        runs.start(api.tenant, catalog.RECONCILE, None)
        work()
    assert [run["created_by"] for run in api.list("/job-runs")] == [None, api.name]


def test_who_may_run_and_change_a_job(api):
    assert api.member("author", access="author").refusal("POST", "/jobs/retention/run")[0] == 403
    assert api.refusal("POST", "/jobs/clean-up/run", {"dry_run": True}) == (400, "invalid_input")
    assert api.refusal("POST", "/jobs/backup/run") == (404, "not_found")
    assert api.refusal("PATCH", "/jobs/retention", {"enabled": False})[0] == 403
    for body in ({"cron": "* *"}, {"cron": "61 * * * *"}, {"cron": "0 0 30 2 *"}, {"cron": "* * * * *", "minutes": 1}):
        assert Api.superuser().refusal("PATCH", "/jobs/retention", body) == (400, "invalid_input")
    assert Api.superuser().patch("/jobs/retention", {"minutes": 90})["schedule"] == "every 90 minutes"


def test_beats_tables_are_for_superusers(api):
    root = Api.superuser().pages()
    entry = root.get("/admin/workflows/jobrun/").context_data["jobs"][0][1]
    page = f"/admin/django_celery_beat/periodictask/{entry.pk}/change/"
    for address in (page, *(f"/admin/django_celery_beat/{name}schedule/add/" for name in ("interval", "crontab"))):
        assert (api.pages().get(address).status_code, root.get(address).status_code) == (403, 200)
    assert "must be set" in root.post(page, {"enabled": "on"}).text
    root.post(page, {"interval": entry.interval_id})
    assert api.get("/jobs/retention")["enabled"] is False
