import pytest
from django.db import IntegrityError, transaction

from tasks_inbox.models import Draft, Task, TaskEvent
from tests.support.bus import work
from tests.tasks_inbox.helpers import events, ids, one_task, start, try_to
from workflows.models import FileLink, Run


@pytest.mark.parametrize(
    ("fields", "effective"),
    [({}, ["all"]), ({"roles": ["own"]}, ["own"]), ({"roles": ["own"], "runtime_roles": ["late"]}, ["late"])],
)
def test_the_effective_roles_are_the_first_that_are_not_empty(api, fields, effective):
    (task,) = api.open_tasks(start(api, {"id": "ask", "kind": "task", **fields}, roles=["all"]))
    assert (task["effective_roles"], task["workflow_roles"]) == (effective, ["all"])
    assert (task["task_type"], task["priority"], task["outcomes"]) == ("ask", 50, ["done"])


def test_a_member_sees_what_they_are_eligible_for_and_a_viewer_sees_all_but_works_none(api, ann, eve):
    claims, anyones = one_task(api, roles=["claims"]), one_task(api)
    viewer = api.member("viewer", access="viewer")
    assert (ids(ann), ids(eve), ids(viewer)) == ([anyones, claims], [anyones], [anyones, claims])
    for action in ("assign", "complete"):
        assert try_to(eve, action, claims) == (404, "not_found")
        assert try_to(viewer, action, claims) == try_to(api, action, claims) == (403, "not_eligible")
    assert eve.refusal("GET", f"/tasks/{claims}/events") == (404, "not_found")
    assert try_to(api.new_tenant(), "assign", anyones) == try_to(api, "assign", "nonsense") == (404, "not_found")


def test_only_the_assignee_or_an_operator_moves_a_task(api, ann, bob, eve):
    task = one_task(api, roles=["claims"])
    assert try_to(ann, "assign", task) == try_to(ann, "assign", task) == 200
    assert try_to(bob, "assign", task) == (409, "task_assigned")
    assert try_to(bob, "assign", task, user=bob.name) == try_to(bob, "release", task) == (403, "forbidden")
    assert try_to(bob, "complete", task) == (403, "not_eligible")
    assert try_to(ann, "assign", task, roles=["fraud"]) == (403, "forbidden")
    assert try_to(ann, "assign", task, user=eve.name) == try_to(ann, "assign", task, user="x") == (400, "not_eligible")
    assert try_to(api, "assign", task, user=ann.name, roles=[]) == (400, "invalid_input")
    assert ann.post(f"/tasks/{task}/assign", {"user": bob.name})["assignee"] == bob.name
    assert api.post(f"/tasks/{task}/release", {"reason": "On leave"})["status"] == "open"
    assert events(api, task) == [
        ("created", None),
        ("assigned", ann.name),
        ("reassigned", ann.name),
        ("released", api.name),
    ]
    assert api.list(f"/tasks/{task}/events")[-1]["data"] == {"previous": bob.name, "reason": "On leave"}


def test_runtime_roles_replace_the_roles_until_they_are_emptied(api, ann, eve):
    task = one_task(api, roles=["claims"], assignee=ann.name)
    moved = api.post(f"/tasks/{task}/assign", {"roles": ["fraud"]})
    assert (moved["runtime_roles"], moved["task_roles"], moved["assignee"]) == (["fraud"], ["claims"], None)
    assert (ids(ann), ids(eve)) == ([], [task])
    assert api.post(f"/tasks/{task}/assign", {"roles": []})["effective_roles"] == ["claims"]


def test_an_assignee_who_is_not_eligible_opens_an_incident_that_a_retry_mends(api, eve):
    stranger = api.new_tenant()
    for name in ("nobody", stranger.name, eve.name):
        run = start(api, {"id": "ask", "kind": "task", "roles": ["claims"], "assignee": name})
        incident = api.incident(run)
        assert (incident["error"]["code"], ids(api)) == ("not_eligible", [])
        assert name in incident["error"]["message"]
    api.patch(f"/members/{eve.name}", {"roles": ["claims"]})
    api.post(f"/incidents/{incident['id']}/retry")
    assert [task["assignee"] for task in api.open_tasks(run)] == [eve.name]


@pytest.mark.parametrize("change", [{"active": False}, {"roles": ["fraud"]}])
def test_the_tasks_of_a_member_who_can_no_longer_work_them_return_to_the_pool(api, ann, change):
    task = one_task(api, roles=["claims"], assignee=ann.name)
    api.patch(f"/members/{ann.name}", {"email": "new@example.com"})
    assert api.get(f"/tasks/{task}")["assignee"] == ann.name
    api.patch(f"/members/{ann.name}", change)
    assert (api.get(f"/tasks/{task}")["status"], events(api, task)[-1]) == ("open", ("released", api.name))


def test_operators_see_at_once_that_nobody_is_eligible(api, ann):
    workable = [one_task(api), one_task(api, roles=["claims"], exclude=["x"]), one_task(api, assignee=ann.name)]
    no_role, barred = one_task(api, roles=["legal"]), one_task(api, roles=["claims"], exclude=[ann.name])
    everyone_barred = one_task(api, exclude=[ann.name, api.name])
    assert ids(api, "?unworkable=true") == [everyone_barred, barred, no_role]
    assert ids(api, "?unworkable=false") == workable[::-1]
    lawyer = api.member("lawyer", "legal", "claims")
    assert ids(api, "?unworkable=true") == []
    api.patch(f"/members/{lawyer.name}", {"active": False})
    assert api.get(f"/tasks/{no_role}")["unworkable"] is True


def test_the_list_is_filtered(api, ann, clock):
    run = start(api, {"id": "ask", "kind": "task", "task_type": "call", "due": "1h"}, business_reference={"key": "K"})
    late, held, done = api.task(run, "ask"), one_task(api, assignee=ann.name, due="2d"), one_task(api, due="1h")
    ann.post(f"/tasks/{done}/complete")
    clock.advance("2h")
    for query in (f"run={run}", "task_type=call", "business_key=K", "overdue=true", "status=open"):
        assert ids(ann, f"?{query}") == [late]
    assert ids(ann, f"?assignee={ann.name}") == [held]
    assert ids(ann, "?overdue=false&limit=1") == ids(ann, "?status=assigned&status=completed") == [done, held]
    assert ann.get(f"/tasks/{late}")["business_reference"] == {"key": "K", "parts": {}}
    for query in ("overdue=maybe", "status=new", "run=1"):
        assert ann.refusal("GET", f"/tasks?{query}") == (400, "invalid_input")


def test_escalations_widen_the_roles_and_hand_the_task_on(api, ann, eve, clock):
    escalations = [
        {"after": "1h", "assignee": eve.name},
        {"after": "2h", "add_roles": ["fraud"], "assignee": eve.name},
    ]
    task = one_task(api, roles=["claims"], assignee=ann.name, escalations=escalations)
    anyones = one_task(api, escalations=[{"after": "1h", "add_roles": ["fraud"]}])
    clock.advance("61m")
    work()
    assert (api.get(f"/tasks/{task}")["assignee"], api.get(f"/tasks/{anyones}")["effective_roles"]) == (ann.name, [])
    assert "none of the task's roles" in api.list(f"/tasks/{task}/events")[-1]["data"]["refused"]
    clock.advance("1h")
    work()
    shown = eve.get(f"/tasks/{task}")
    assert (shown["effective_roles"], shown["assignee"]) == (["claims", "fraud"], eve.name)
    assert [what for what, _ in events(api, task)[2:]] == ["escalated", "escalated", "reassigned"]


def test_the_history_cannot_be_changed_but_goes_with_its_run(api, ann):
    task = one_task(api)
    ann.post(f"/tasks/{task}/attachments?name=a", b"a")
    ann.pages().post(f"/inbox/tasks/{task}/", {"comment": "unsent"})
    history = TaskEvent.objects.filter(task=task)
    for change in (lambda: history.update(actor="someone"), history.delete):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            change()
    tables = [model.objects.of(api.tenant) for model in (Task, TaskEvent, FileLink, Draft)]
    assert all(rows.exists() for rows in tables)
    Run.objects.of(api.tenant).delete()
    assert not any(rows.exists() for rows in tables)
