from django.db import transaction

from tests.support.waiting import in_thread, until_blocked
from workflows import sdk
from workflows.db import database

UNIQUE = """
id: case
business_reference: {key: "${ input.key }", parts: {year: 2030}, unique: true}
steps:
  - {id: rename, kind: signal, signal: rename, business_reference: {key: "${ result.key }"}, next: again}
  - {id: again, kind: signal, signal: again, next: restart}
  - {id: restart, kind: continue_with, workflow: case, input: {key: "${ run.business_key }"}}
"""
DUPLICATE = (409, "duplicate_business_key")


def refusal(api, key):
    return api.refusal("POST", "/runs", {"workflow": "case", "input": {"key": key}})


def test_a_key_is_taken_only_while_its_run_is_open(api):
    first = api.run(UNIQUE, key="A")
    assert refusal(api, "A") == DUPLICATE
    api.post(f"/runs/{first}/cancel")
    second = api.start("case", key="A")
    assert [run["id"] for run in api.list("/runs?business_key=A&part.year=2030")] == [second, first]
    assert api.list("/runs?part.year=2031") == []


def test_of_two_starts_at_once_one_is_refused(api):
    api.publish(UNIQUE)
    with transaction.atomic():
        sdk.start("case", {"key": "A"}, tenant=api.tenant)
        second = in_thread(refusal, api, "A")
        until_blocked()
    assert second.result() == DUPLICATE
    assert len(api.list("/runs")) == 1


def test_a_clash_in_mid_run_opens_an_incident_and_a_rename_frees_the_old_key(api):
    holder, run = api.run(UNIQUE, key="A"), api.start("case", key="B")
    api.signal(run, "rename", key="A")
    incident = api.incident(run)
    assert (incident["error"]["code"], incident["error"]["details"]["run"]) == ("duplicate_business_key", holder)
    api.post(f"/runs/{holder}/terminate")
    api.post(f"/incidents/{incident['id']}/retry")
    assert (api.get(f"/runs/{run}")["business_reference"]["key"], refusal(api, "A")) == ("A", DUPLICATE)
    assert api.get(f"/runs/{api.start('case', key='B')}")["status"] == "waiting"


def test_a_successor_takes_the_key_over(api):
    run = api.run(UNIQUE, key="A")
    api.signal(run, "rename", key="A")
    api.signal(run, "again")
    assert api.settled(api.settled(run)["continued_by"])["status"] == "waiting"
    assert refusal(api, "A") == DUPLICATE


def after_a_lost_deadlock(api, path, body):
    """The reply to a request that starts `ab`, whose children need two keys that another transaction takes."""
    api.publish(UNIQUE)
    api.publish(
        "id: ab\nsteps: [{id: a, kind: subworkflow, workflow: case, each: {items: [A, B]}, input: {key: '${ item }'}}]"
    )
    with transaction.atomic():
        database.execute("SET LOCAL deadlock_timeout = '1h'")  # so that the other one is rolled back
        sdk.start("case", {"key": "B"}, tenant=api.tenant)
        racing = in_thread(api.post, path, body)
        until_blocked()
        sdk.start("case", {"key": "A"}, tenant=api.tenant)
    return racing.result()


def test_a_start_that_loses_a_deadlock_over_keys_is_tried_again(api):
    assert after_a_lost_deadlock(api, "/runs", {"workflow": "ab"})["status"] == "incident"


def test_a_batch_that_loses_a_deadlock_starts_none_of_its_runs_twice(api):
    api.publish("id: pay\nsteps: [{id: a, kind: task}]")
    runs = [{"workflow": "pay"}, {"workflow": "pay", "idempotency_key": "k"}, {"workflow": "ab"}]
    results = after_a_lost_deadlock(api, "/runs/batch", {"runs": runs})["results"]
    assert ([each["created"] for each in results], len(api.list("/tasks"))) == ([True] * 3, 2)
