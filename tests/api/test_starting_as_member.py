"""`startable_by` and `started_by` on `POST /runs`."""

import pytest

EXPENSE = """
id: expense
startable_by: [staff]
business_reference: {key: "E-${ input.amount }", parts: {risk: high}}
state: {risk: high}
steps:
  - {id: approve, kind: task, roles: [leads], exclude_starter: true, next: book}
  - {id: book, kind: subworkflow, workflow: booking}
"""
BOOKING = "id: booking\nsteps: [{id: check, kind: task, exclude_starter: true}]"
ASKED = {"workflow": "expense", "input": {"amount": 5}}


@pytest.fixture
def sam(api):
    api.publish(BOOKING)
    api.publish(EXPENSE)
    return api.member("sam", "staff", "leads")


def test_a_member_with_the_role_starts_it_and_learns_nothing_internal(api, sam):
    reply = sam.send("POST", "/runs", ASKED)
    run = reply.json()
    assert (reply.status_code, run["started_by"], run["status"], run["input"]) == (
        201,
        sam.name,
        "waiting",
        {"amount": 5},
    )
    assert ("high" in reply.text, run["business_reference"]["key"]) == (False, "E-5")
    assert api.open_tasks(run["id"])[0]["excluded"] == [sam.name]
    for method, path in (("GET", f"/runs/{run['id']}"), ("POST", f"/runs/{run['id']}/cancel"), ("POST", "/runs/batch")):
        assert sam.refusal(method, path) == (403, "forbidden")


def test_a_member_starts_only_what_the_published_version_offers_them_and_chooses_nothing_else(api, sam):
    more = {"version": 1, "project": "default", "business_key": "K", "started_by": api.name}
    for name, value in (more | {"start_at": "2099-01-01T00:00:00Z"}).items():
        assert sam.refusal("POST", "/runs", ASKED | {name: value}) == (403, "forbidden")
    api.post("/workflows", EXPENSE.replace("[staff]", "[guests]"))
    for who, workflow in ((api.member("lead", "leads", "guests"), "expense"), (sam, "booking"), (sam, "bookin")):
        reply = who.send("POST", "/runs", {"workflow": workflow})
        assert (reply.status_code, "mean" in reply.text) == (403, False)
    assert sam.post("/runs", ASKED)["version"] == 1
    api.post("/workflows/expense/publish")
    assert sam.refusal("POST", "/runs", ASKED) == (403, "forbidden")


def test_a_members_idempotency_key_is_their_own(api, sam):
    key, tom = {"Idempotency-Key": "1"}, api.member("tom", "staff")
    runs = [who.post("/runs", ASKED, key)["id"] for who in (api, sam, sam, tom)]
    assert (len(set(runs)), runs[1]) == (3, runs[2])


def test_four_eyes_bar_the_named_person_and_the_caller_in_children_and_restarts_too(api, sam):
    run = api.post("/runs", ASKED | {"started_by": sam.name.upper()})
    assert (run["started_by"], api.list(f"/runs/{run['id']}/events")[0]["actor"]) == (sam.name, api.name)
    assert api.open_tasks(run["id"])[0]["excluded"] == [sam.name, api.name]
    api.member("lead", "leads").finish(run["id"], "approve")
    api.settled(run["id"])
    assert api.list("/tasks?step=check")[0]["excluded"] == [sam.name, api.name]
    api.post(f"/runs/{run['id']}/terminate")
    again = api.post(f"/runs/{run['id']}/restart", {"step": "approve", "repeat": ["book"]})["id"]
    assert api.open_tasks(again)[0]["excluded"] == [sam.name, api.name]


def test_a_name_that_is_no_members_is_refused_in_a_batch_too(api, sam):
    assert api.refusal("POST", "/runs", ASKED | {"started_by": "sma"}) == (400, "invalid_input")
    runs = [ASKED | {"started_by": name} for name in ("sma", sam.name)]
    wrong, right = api.post("/runs/batch", {"runs": runs})["results"]
    assert wrong["error"]["errors"][0]["path"] == "started_by"
    assert api.get(f"/runs/{right['id']}")["started_by"] == sam.name
