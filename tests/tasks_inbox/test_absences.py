import pytest

from tests.tasks_inbox.helpers import away, ids, one_task, start, try_to

PERIOD = {"start": "2030-03-01T00:00:00Z", "end": "2030-03-08T00:00:00Z"}


def test_a_substitute_works_only_during_the_absence_and_on_the_record(api, ann, bob, clock):
    run = start(api, {"id": "ask", "kind": "task", "assignee": ann.name, "set": {"result": "${ result }"}})
    task = api.task(run, "ask")
    away(ann, ann, bob, **PERIOD)
    for moment in ("2030-02-28T23:00:00Z", "2030-03-08T00:00:00Z"):
        clock.set(moment)
        assert try_to(bob, "complete", task) == (403, "not_eligible")
    clock.set("2030-03-01T00:00:00Z")
    assert bob.post(f"/tasks/{task}/complete")["on_behalf_of"] == ann.name
    result = api.output(run)["result"]
    assert (result["completed_by"], result["on_behalf_of"]) == (bob.name, ann.name)
    assert api.list(f"/tasks/{task}/events")[-1]["data"] == {"outcome": "done", "on_behalf_of": ann.name}
    assert f"{bob.name} for {ann.name}" in ann.pages().get("/inbox/?tab=done").text


def test_only_an_operator_can_name_a_substitute_without_the_role(api, ann, eve):
    held, pooled = one_task(api, roles=["claims"], assignee=ann.name), one_task(api, roles=["claims"])
    assert "none of your roles" in ann.send("POST", "/absences", {"substitute": eve.name, **PERIOD}).json()["detail"]
    api.send("PATCH", f"/members/{ann.name}", {"roles": ["claims", *api.get(f"/members/{eve.name}")["roles"]]})
    away(ann, ann, eve)
    assert (ids(eve), try_to(eve, "complete", held)[0]) == ([], 404)
    away(api, ann, eve)
    assert (ids(eve), try_to(eve, "complete", pooled)[0], try_to(eve, "complete", held)) == ([held], 404, 200)


def test_a_substitute_who_comes_second_is_told_and_sees_no_older_work(api, ann, eve, clock):
    older, task = (one_task(api, roles=["claims"], assignee=ann.name) for _ in range(2))
    ann.post(f"/tasks/{older}/complete")
    away(api, ann, eve, **PERIOD)
    clock.set("2030-03-02T00:00:00Z")
    ann.post(f"/tasks/{task}/complete")
    assert (ids(eve), try_to(eve, "complete", task)) == ([task], (409, "task_closed"))


def test_an_absence_that_is_over_or_already_recorded_is_refused(ann, bob):
    first = away(ann, ann, bob, **PERIOD)
    for period, cause in ((PERIOD, "already recorded"), ({"start": "2020-01-01", "end": "2020-01-02"}, "already over")):
        assert cause in ann.send("POST", "/absences", {"substitute": bob.name, **period}).json()["detail"]
    assert ann.list("/absences") == [first]


def test_dates_stand_for_whole_days(api, ann, bob):
    absence = away(ann, ann, bob, "2030-03-01", "2030-03-07")
    assert {name: absence[name] for name in PERIOD} == PERIOD


def test_cover_does_not_pass_along_a_chain(api, ann, bob, eve):
    task = one_task(api, assignee=ann.name)
    away(api, ann, bob)
    away(api, bob, eve)
    assert try_to(eve, "complete", task) == (403, "not_eligible")


def test_an_absence_is_the_business_of_its_member_and_of_operators(api, ann, bob, eve):
    assert bob.refusal("POST", "/absences", {"username": ann.name, "substitute": bob.name, **PERIOD})[0] == 403
    absence = away(ann, ann, bob)
    assert (absence["username"], absence["substitute"], absence["by_operator"]) == (ann.name, bob.name, False)
    assert [person.list("/absences") for person in (api, bob, eve, api.new_tenant())] == [[absence]] * 2 + [[]] * 2
    address = f"/absences/{absence['id']}"
    assert [person.send("DELETE", address).status_code for person in (eve, bob, ann)] == [404, 403, 204]
    assert try_to(bob, "complete", one_task(api, assignee=ann.name)) == (403, "not_eligible")
    assert [entry["action"] for entry in api.list(f"/audit?actor={ann.name}")] == [
        "absence.cancelled",
        "absence.recorded",
    ]


@pytest.mark.parametrize(
    "wrong", [{"substitute": "admin"}, {"username": "nobody"}, {"end": PERIOD["start"]}, {"start": "2030-03-01T09:00"}]
)
def test_a_bad_absence_is_refused_by_its_field(api, ann, wrong):
    reply = api.send("POST", "/absences", {"username": ann.name, "substitute": api.name, **PERIOD, **wrong})
    assert (reply.status_code, [error["path"] for error in reply.json()["errors"]]) == (400, list(wrong))
