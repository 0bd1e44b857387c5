"""A migration does not close old tasks unless somebody has confirmed that."""

import pytest

from tests.replay.test_pages import planned
from tests.support.bus import work
from workflows.testing import Refused, Sandbox

OLD = "id: claim\nsteps: [{id: review, kind: task}]"
NEW = "id: claim\nsteps: [{id: review, kind: task, timeout: 1d, failure_policy: fail}]"


@pytest.fixture
def old_run(api, clock):
    run = api.run(OLD)
    clock.advance("2d")
    api.publish(NEW)
    return run


def test_the_plan_names_an_overdue_timer_and_the_api_needs_it_confirmed(api, old_run):
    address = f"/runs/{old_run}/migrate"
    plan = api.post(address, {"dry_run": True})["plan"]
    assert [(item["purpose"], item["overdue"]) for item in plan] == [(None, False), ("timeout", True)]
    reply = api.send("POST", address, {})
    assert (reply.status_code, reply.json()["code"]) == (409, "overdue_timers")
    assert "the timeout of `review`" in reply.json()["detail"]
    assert api.get(f"/runs/{old_run}")["version"] == 1
    api.post(address, {"confirm_overdue": True})
    work()
    assert api.get(f"/runs/{old_run}")["status"] == "failed"


def test_the_portal_needs_a_box_ticked(api, old_run):
    pages, address = api.pages(), f"/admin/workflows/run/{old_run}/migrate/"
    asked = {"version": 2, "migrate": "", "reason": "Now.", "planned": planned(pages.get(address))}
    assert "Nothing was done yet" in pages.post(address, asked).text
    assert api.get(f"/runs/{old_run}")["version"] == 1
    assert pages.post(address, asked | {"confirm_overdue": "on"}).status_code == 302
    assert api.get(f"/runs/{old_run}")["version"] == 2


def test_a_bulk_action_leaves_the_overdue_runs_until_they_are_confirmed(api, old_run):
    asked = {"target": "runs", "action": "migrate", "filter": {"workflow": "claim"}, "reason": "Now."}
    for parameters, version in (({}, 1), ({"confirm_overdue": True}, 2)):
        api.post("/bulk-actions", asked | {"parameters": {"version": 2, **parameters}})
        work()
        assert api.get(f"/runs/{old_run}")["version"] == version


@pytest.mark.parametrize("deadline", ["timeout: 1d", "due: 1d", "escalations: [{after: 1d, remind: true}]"])
def test_the_test_kit_needs_it_confirmed_too(deadline):
    box = Sandbox(OLD)
    old = box.start("claim")
    box.advance("2d")
    recent = box.start("claim")
    box.publish(OLD.replace("task", f"task, failure_policy: fail, {deadline}"))
    recent.migrate()
    with pytest.raises(Refused, match="overdue at once"):
        old.migrate()
    assert (old.task().due, old.task().reminders) == (None, 0)
    old.migrate(confirm_overdue=True)
    assert old.status == "failed" or old.task().due or old.task().reminders
