"""A bank books each charge, and its answer goes wrong in some way. The run must refund it, or ask an operator."""

import pytest
from django.db import OperationalError

from connectors import connections
from tests.support.bus import claim, work
from tests.support.processes import free_port
from tests.support.service import Answer
from tests.support.waiting import eventually, in_thread
from workflows import bus
from workflows.bus import dispatch
from workflows.calls import connection_limits

ORDER = """
id: order
steps:
  - {id: charge, kind: call, tool: http.request, connection: bank, input: {method: %s, path: /charge},
     compensation: refund, next: done, %s}
  - {id: done, kind: end}
  - {id: refund, kind: call, tool: http.request, connection: bank,
     input: {method: POST, path: /refund, json: {charge: "${ original.result.body.id }"}}}
"""
CHARGE = {"body": {"id": "ch_1"}}


@pytest.fixture
def order(api, service):
    def start(fields="", *answers, method="POST", **config):
        if not api.list("/connections"):
            api.post(
                "/connections", {"name": "bank", "connector": "http", "config": {"base_url": service.url} | config}
            )
        service.answer("/charge", *answers)
        return api.run(ORDER % (method, fields))

    return start


def in_flight(service, **answer):
    """Gives what lets the bank answer, and waits for the worker."""
    gate, worker = service.hold("/charge", **answer), in_thread(lambda: work(bus.CALLS))
    eventually(lambda: service.requests("/charge"))
    return lambda: (gate.set(), worker.result())


def pause(clock, times=2):
    for _ in range(times):
        work()
        clock.advance("5s")
    work()


def cancel_during_the_pause(api, order, service, clock):
    run = order("", Answer(503))
    work()
    api.post(f"/runs/{run}/cancel")
    return run, "cancelled"


def three_times_503_then_fail(api, order, service, clock):
    run = order("failure_policy: fail", *[Answer(503)] * 3)
    pause(clock)
    return run, "failed"


def attempt_timeout_then_fail(api, order, service, clock):
    service.hold("/charge")
    return order("failure_policy: fail, retry: {attempt_timeout: 200ms}"), "failed"


def step_timeout_then_end(api, order, service, clock):
    run = order("timeout: 5s, on_timeout: done")
    answer = in_flight(service, status=500)
    clock.advance("6s")
    work(bus.ENGINE)
    answer()
    return run, "completed"


def broken_json(api, order, service, clock):
    return order("failure_policy: fail", Answer(201, b'{"id": "ch_')), "failed"


def incident_then_cancel(api, order, service, clock):
    run = order("", Answer(500))
    api.incident(run)
    api.post(f"/runs/{run}/cancel")
    return run, "cancelled"


def cancel_in_flight_answered_with_503(api, order, service, clock):
    run = order()
    answer = in_flight(service, status=503)
    api.post(f"/runs/{run}/cancel")
    answer()
    return run, "cancelled"


def dropped_then_401(api, order, service, clock):
    run = order("failure_policy: fail, retry: {max_attempts: 2}", Answer(wire=lambda wire: None), Answer(401))
    pause(clock)
    return run, "failed"


def killed_worker_then_cancel(api, order, service, clock):
    run = order()
    claim(bus.CALLS)
    clock.advance("11s")
    work()
    api.post(f"/runs/{run}/cancel")
    return run, "cancelled"


@pytest.mark.parametrize(
    "case",
    [
        *(cancel_during_the_pause, three_times_503_then_fail, attempt_timeout_then_fail, step_timeout_then_end),
        *(broken_json, incident_then_cancel, cancel_in_flight_answered_with_503, dropped_then_401),
        killed_worker_then_cancel,
    ],
)
def test_a_charge_in_doubt_opens_an_incident_with_its_key_and_is_refunded_if_it_happened(
    case, api, order, service, clock
):
    run, ending = case(api, order, service, clock)
    incident, (step,) = api.incident(run), api.steps(run, "charge")
    assert (incident["error"]["code"], incident["halts"]) == ("outcome_unknown", False)
    keys = {request.headers["Idempotency-Key"] for request in service.requests("/charge")}
    assert keys <= {incident["idempotency_key"]} == {step["idempotency_key"]}
    assert api.get(f"/runs/{run}")["status"] == ("completed" if ending == "completed" else "incident")

    assert api.refusal("POST", f"/incidents/{incident['id']}/happened") == (400, "invalid_input")
    assert api.post(f"/incidents/{incident['id']}/happened", {"result": CHARGE})["status"] == "resolved"
    assert api.settled(run)["status"] == ending
    assert [request.json for request in service.requests("/refund")] == [{"charge": "ch_1"}]
    assert [entry["status"] for entry in api.list(f"/runs/{run}/compensations")] == ["completed"]
    assert api.send("POST", f"/incidents/{incident['id']}/happened", {"result": CHARGE}).status_code == 409
    assert "needs your hand" not in api.send("GET", f"/runs/{run}/test.py").text


def test_a_charge_that_succeeds_after_its_run_has_ended_is_refunded_on_an_operators_word(api, order, service, clock):
    run = order("timeout: 5s, on_timeout: done")
    answer = in_flight(service, **CHARGE)
    clock.advance("6s")
    work(bus.ENGINE)
    answer()
    incident = api.incident(run)
    assert (api.get(f"/runs/{run}")["status"], incident["error"]["code"]) == ("completed", "late_success")
    api.post(f"/incidents/{incident['id']}/happened")
    assert (api.output(run), service.requests("/refund")[0].json) == ({}, {"charge": "ch_1"})


def test_a_bulk_action_takes_each_charges_own_result_and_leaves_the_others_in_doubt(api, order, service, clock):
    runs = [order("failure_policy: fail", Answer(500)) for _ in range(3)]
    results = {api.incident(run)["idempotency_key"]: {"body": {"id": run}} for run in runs[:2]}
    api.post(
        "/bulk-actions",
        {
            "target": "incidents",
            "action": "happened",
            "filter": {},
            "parameters": {"results": results},
            "reason": "Checked.",
        },
    )
    pause(clock)
    assert [api.get(f"/runs/{run}")["status"] for run in runs] == ["failed", "failed", "incident"]
    assert sorted(request.json["charge"] for request in service.requests("/refund")) == runs[:2]


@pytest.mark.parametrize(("action", "refunded"), [("happened", 3), ("did-not-happen", 0)])
def test_doubts_are_settled_in_bulk(api, order, service, clock, action, refunded):
    runs = [order("failure_policy: fail", Answer(500)) for _ in range(3)]
    work()
    parameters = {"result": CHARGE} if refunded else {}
    asked = {"target": "incidents", "action": action, "filter": {"code": "outcome_unknown"}, "parameters": parameters}
    bulk = api.post("/bulk-actions", asked | {"reason": "Checked against the statement."})["id"]
    pause(clock)
    assert api.get(f"/bulk-actions/{bulk}")["counts"]["succeeded"] == 3
    assert ({api.get(f"/runs/{run}")["status"] for run in runs}, len(service.requests("/refund"))) == (
        {"failed"},
        refunded,
    )


@pytest.mark.parametrize(
    ("method", "status", "fields", "requests"),
    [
        *(("POST", status, "", 1) for status in (500, 502, 524)),
        *(("POST", status, "", 2) for status in (408, 425, 429, 503)),
        ("PATCH", 500, "", 1),
        ("PUT", 500, "", 2),
        ("POST", 500, "retry: {max_attempts: 2}", 2),
        ("POST", 503, "action_class: irreversible, retry: {max_attempts: 2}", 1),
        ("POST", 429, "action_class: irreversible", 2),
    ],
)
def test_what_is_sent_again(api, order, service, clock, method, status, fields, requests):
    run = order(fields, Answer(status), method=method)
    pause(clock)
    assert len(service.requests("/charge")) == requests
    assert [each["error"]["code"] for each in api.list(f"/incidents?run={run}")] == ["outcome_unknown"][requests - 1 :]


def test_a_service_that_deduplicates_gets_a_post_again_with_the_key_in_its_own_header(api, order, service, clock):
    run = order("", Answer(500), Answer(409), idempotency_header="Request-Id", idempotency_lifetime="6h")
    pause(clock)
    keys = [(request.headers["Request-Id"], request.headers["Idempotency-Key"]) for request in service.received]
    assert (api.output(run), keys) == ({}, [(api.steps(run, "charge")[0]["idempotency_key"], None)] * 3)


def test_a_request_that_never_left_raises_no_doubt(api, order, clock):
    run = order("failure_policy: fail", base_url=f"http://127.0.0.1:{free_port()}")
    pause(clock)
    assert (api.get(f"/runs/{run}")["status"], len(api.steps(run, "charge")[0]["attempts"])) == ("failed", 3)


def test_a_timeout_while_a_token_is_fetched_raises_no_doubt(api, service):
    config = {"base_url": service.url, "token_url": f"{service.url}/token", "client_id": "us"}
    api.post("/connections", {"name": "bank", "connector": "http", "config": config, "secrets": {"client_secret": "s"}})
    service.hold("/token")
    run = api.run(ORDER % ("POST", "failure_policy: fail, retry: {max_attempts: 1, attempt_timeout: 200ms}"))
    assert (api.settled(run)["status"], service.requests("/charge")) == ("failed", [])


@pytest.mark.parametrize("place", [(connection_limits, "enter"), (connections, "open_")])
def test_a_call_that_waited_in_vain_for_the_database_is_not_taken_for_a_lost_one(
    api, order, service, clock, monkeypatch, place
):
    def exhausted(*_):
        raise OperationalError("couldn't get a connection after 10 sec")

    run = order("action_class: irreversible")
    with monkeypatch.context() as patched:
        patched.setattr(*place, exhausted)
        dispatch.deliver(*claim(bus.CALLS))
    pause(clock, 3)
    assert (api.output(run), service.paths()) == ({}, ["/charge"])


def test_a_restart_does_not_take_over_an_undo_that_the_old_runs_incident_still_offers(api, service, clock):
    api.post("/connections", {"name": "bank", "connector": "http", "config": {"base_url": service.url}})
    text = ORDER % ("POST", "timeout: 5s, on_timeout: pack")
    run = api.run(text + "  - {id: pack, kind: task, next: ship}\n  - {id: ship, kind: task, next: done}\n")
    answer = in_flight(service, **CHARGE)
    clock.advance("6s")
    work(bus.ENGINE)
    answer()
    api.finish(run, "pack")
    api.post(f"/runs/{run}/terminate")
    again = api.post(f"/runs/{run}/restart", {"step": "ship"})["id"]
    api.post(f"/runs/{again}/cancel")
    (incident,) = api.list("/incidents?status=open")
    api.post(f"/incidents/{incident['id']}/happened")
    work()
    assert len(service.requests("/refund")) == 1


def test_one_result_for_many_does_not_replace_the_one_that_a_service_has_reported(api, order, service, clock):
    order("timeout: 5s, on_timeout: done")
    answer = in_flight(service, **CHARGE)
    clock.advance("6s")
    work(bus.ENGINE)
    answer()
    action = {"target": "incidents", "action": "happened", "filter": {}, "reason": "All are booked."}
    api.post("/bulk-actions", action | {"parameters": {"result": {"body": {"id": "any"}}}})
    pause(clock)
    assert [request.json for request in service.requests("/refund")] == [{"charge": "ch_1"}]


@pytest.mark.parametrize("undo", ["kind: task", "kind: subworkflow, workflow: by-hand"])
def test_an_undo_after_the_end_may_be_a_task_or_a_child_and_may_time_out(api, service, clock, undo):
    api.publish("{id: by-hand, steps: [{id: repay, kind: task}]}")
    service.answer("/charge", Answer(500))
    run = api.run(f"""
id: order
steps:
  - {{id: charge, kind: call, tool: http.request, input: {{method: POST, url: SERVICE/charge}},
     compensation: refund, failure_policy: continue}}
  - {{id: refund, {undo}, timeout: 1h}}
""")
    for answer in ("happened", "retry"):
        work()
        clock.advance("2h")
        work()
        (incident,) = api.list("/incidents?status=open")
        api.post(f"/incidents/{incident['id']}/{answer}")
    work()
    (task,) = api.list("/tasks?status=open")
    api.post(f"/tasks/{task['id']}/complete", {"outcome": "done"})
    work()
    assert [entry["status"] for entry in api.list(f"/runs/{run}/compensations")] == ["completed"]
    assert api.post("/workflows/order/versions/1/preview", {})["unchanged"] == 1
