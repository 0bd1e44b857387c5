from uuid import UUID

import pytest
from django.db import transaction

from tests.bulk.helpers import statuses, stopped, waiting
from tests.support.bus import work
from tests.support.service import Answer
from tests.support.waiting import in_thread, until_blocked
from workflows.models import Wakeup
from workflows.runtime import operator_actions


def last_sequence(api, run):
    return api.list(f"/runs/{run}/events")[-1]["sequence"]


def test_incidents_are_grouped_by_workflow_step_and_cause(api, service, tool):
    tool(lambda given, context: {}[context.run_id] if given["key"] else 1 / 0)
    workflow = api.publish("""
id: code
steps: [{id: work, kind: call, tool: test.tool, input: {key: "${ input.key }"}, retry: {max_attempts: 1}}]
""")
    for key in (True, True, False):
        api.start(workflow, key=key)
    stopped(api, service, 4)
    stopped(api, service, 1, 404)
    stopped(api.new_tenant(service), service, 1)
    api.post(f"/incidents/{api.list('/incidents?cause=http_error 403')[0]['id']}/retry")
    groups = api.list("/incidents/groups")
    assert [
        (group["workflow"], group["step"], group["cause"], group["open"], group["retrying"]) for group in groups
    ] == [
        ("pay", "charge", "http_error 403", 3, 1),
        ("code", "work", "tool_error KeyError", 2, 0),
        ("pay", "charge", "http_error 404", 1, 0),
        ("code", "work", "tool_error ZeroDivisionError", 1, 0),
    ]
    assert api.get(f"/incidents/{groups[0]['example']}")["status"] == "open"
    assert groups[0]["message"].endswith("answered with 403.")
    assert len(api.list("/incidents/groups?workflow=code")) == 2


@pytest.mark.parametrize("order", ["cancel", "terminate", "pause", "resume", "signals"])
def test_an_order_for_a_run_that_has_moved_is_refused(api, order):
    (run,) = waiting(api, 1)
    body = {"last_sequence": last_sequence(api, run)} | ({"name": "go"} if order == "signals" else {})
    api.signal(run, "other")
    history = api.history(run)
    assert api.refusal("POST", f"/runs/{run}/{order}", body) == (409, "run_moved")
    assert api.history(run) == history
    api.post(f"/runs/{run}/{order}", body | {"last_sequence": len(history)})


def test_an_incident_that_was_retried_and_failed_again_has_moved(api, service):
    (run,) = stopped(api, service, 1)
    seen = api.incident(run)
    service.answer("/charge", Answer(404))
    api.post(f"/incidents/{seen['id']}/retry", {"last_sequence": seen["last_sequence"]})
    assert api.incident(run)["id"] == seen["id"]
    stale = {"last_sequence": seen["last_sequence"]}
    assert api.refusal("POST", f"/incidents/{seen['id']}/skip", stale) == (409, "run_moved")


def test_the_check_waits_for_the_runs_lock(api):
    (run,) = waiting(api, 1)
    body = {"last_sequence": last_sequence(api, run)}
    with transaction.atomic():
        operator_actions.signal(api.tenant, UUID(run), "other", None, None, None)
        cancel = in_thread(api.refusal, "POST", f"/runs/{run}/cancel", body)
        until_blocked()
    assert (cancel.result(60), statuses(api, [run])) == ((409, "run_moved"), ["waiting"])


def test_a_timer_is_fired_now_once_and_with_a_reason(api):
    run = api.run("id: nap\nsteps: [{id: nap, kind: timer, duration: 30d}]")
    (timer,) = api.list(f"/timers?run={run}")
    address = f"/timers/{timer['id']}/fire"
    assert api.member("viewer", access="viewer").refusal("POST", address) == (403, "forbidden")
    assert api.new_tenant().refusal("POST", address) == (404, "not_found")
    assert api.post(address, {"reason": "The customer called."})["status"] == "fired"
    (event,) = (event for event in api.list(f"/runs/{run}/events") if event["type"] == "timer.fired")
    assert (event["actor"], event["data"]["reason"]) == (api.name, "The customer called.")
    assert (statuses(api, [run]), Wakeup.objects.filter(run_id=run).count()) == (["completed"], 0)
    assert api.list("/audit")[0]["action"] == "timer.fired"
    assert api.refusal("POST", address) == (409, "timer_closed")


def test_a_signal_with_a_reason_is_audited_and_still_happens_once(api):
    (run,) = waiting(api, 1)
    body = {"name": "go", "payload": 7, "reason": "The callback was lost."}
    sent = [api.post(f"/runs/{run}/signals", body, {"Idempotency-Key": "once"})["id"] for _ in range(2)]
    work()
    assert (sent[0], api.get(f"/runs/{run}")["state"]) == (sent[1], {"heard": 7})
    (entry,) = (entry for entry in api.list("/audit") if entry["action"] == "signal.sent")
    assert entry["data"]["reason"] == "The callback was lost."
