import asyncio
import threading
import time

import pytest

from tests.support.bus import claim, work
from tests.support.service import Answer
from tests.support.waiting import eventually, in_thread
from workflows import bus
from workflows.bus import dispatch
from workflows.bus.deadlines import deadlines
from workflows.bus.leases import leases
from workflows.models import Run, Wakeup
from workflows.sdk import PermanentError

PAY = """
id: pay
steps:
  - {id: pay, kind: call, tool: http.request, input: {method: POST, url: SERVICE/pay, json: {n: 1}},
     set: {n: "${ result.body.n }"}, %s}
"""
PYTHON = "id: python\nsteps: [{id: go, kind: call, tool: test.tool, input: {n: 1}, set: {got: '${ result }'}, %s}]"
MOVED = """
id: moved
state: {to: a}
steps: [{id: go, kind: call, tool: http.request, input: {url: "SERVICE/${ state.to }"}}]
"""
UNDOABLE = """
id: charge
steps:
  - {id: charge, kind: call, tool: http.request, input: {method: POST, url: SERVICE/charge, json: {id: ch_1}},
     timeout: 30s, retry: {attempt_timeout: 5m}, on_timeout: ask, compensation: refund}
  - {id: ask, kind: task}
  - {id: refund, kind: call, tool: http.request,
     input: {method: POST, url: SERVICE/refund, json: "${ original.result.body }"}}
"""


def attempts(api, run, step):
    return [attempt["status"] for attempt in api.steps(run, step)[0]["attempts"]]


def in_flight(service, path):
    """A worker, in a thread, whose request to this path has arrived and is held back."""
    gate, worker = service.hold(path), in_thread(work, bus.CALLS)
    eventually(lambda: service.requests(path))
    return lambda: (gate.set(), worker.result())


def test_retries_wait_longer_each_time_and_keep_one_key(api, service, clock):
    service.answer("/pay", Answer(503), Answer(503))
    run = api.run(PAY % "retry: {delay: 10m, max_delay: 1h}")
    assert api.settled(run)["waiting_on"][0]["reason"] == "retry"
    for pause, sent in (("9m", 1), ("2m", 2), ("19m", 2), ("3m", 3)):
        clock.advance(pause)
        work()
        assert len(service.received) == sent
    assert api.output(run) == {"n": 1}
    assert attempts(api, run, "pay") == ["failed", "failed", "succeeded"]
    assert {request.headers["Idempotency-Key"] for request in service.received} == {
        api.steps(run, "pay")[0]["idempotency_key"]
    }


def test_an_operators_retry_evaluates_the_input_again_and_after_a_refusal_has_a_new_key_for_it(api, service):
    service.answer("/a", Answer(404))
    run = api.run(MOVED)
    incident = api.incident(run)
    assert (
        api.post(f"/incidents/{incident['id']}/retry", {"reason": "moved", "state": {"to": "b"}})["status"]
        == "retrying"
    )
    assert api.output(run) == {"to": "b"}
    first, second = service.received
    assert second.path == "/b"
    assert first.headers["Idempotency-Key"] != second.headers["Idempotency-Key"]
    assert second.headers["Idempotency-Key"] == api.steps(run, "go")[0]["idempotency_key"]
    assert api.get(f"/incidents/{incident['id']}")["status"] == "resolved"
    assert api.refusal("POST", f"/incidents/{incident['id']}/retry") == (409, "run_ended")


def test_a_worker_goes_on_with_the_next_call_after_committing_the_last(api, tool):
    seen = []
    tool(lambda _, context: seen.append(in_thread(lambda: Run.objects.get(id=context.run_id).last_sequence).result()))
    run = api.run(
        "id: two\nsteps: [{id: a, kind: call, tool: test.tool, next: b}, {id: b, kind: call, tool: test.tool}]"
    )
    assert work(bus.CALLS) == 1
    assert api.get(f"/runs/{run}")["status"] == "completed"
    assert seen[0] < seen[1]


def test_a_tool_that_changes_its_input_changes_nothing_else(api, tool):
    tool(lambda given, context: given["list"].append(1) or len(given["list"]))
    step = "{id: %s, kind: call, tool: test.tool, input: {list: []}, set: {n: '${ result }'}, %s}"
    run = api.run(f"id: twice\nsteps: [{step % ('a', 'next: b')}, {step % ('b', '')}]")
    assert api.output(run) == {"n": 1}
    assert api.steps(run, "b")[0]["input"] == {"list": []}


def test_a_permanent_error_is_not_retried_and_any_other_is(api, tool, clock):
    errors = [RuntimeError("try again"), PermanentError("declined", "No funds.")]

    def charge(input, context):
        raise errors[context.attempt - 1]

    tool(charge)
    run = api.run(PYTHON % "")
    work()
    clock.advance("2s")
    assert api.incident(run)["error"] == {"code": "declined", "message": "No funds.", "details": {}, "step": "go"}
    assert api.steps(run, "go")[0]["attempts"][0]["error"]["message"] == "RuntimeError: try again"


@pytest.mark.parametrize("text", ["a\0b", "a\ud800b"])
def test_an_exception_with_unstorable_text_fails_one_step_and_is_recorded(api, tool, text):
    def broken(input, context):
        raise PermanentError(text, text, {text: text})

    tool(broken)
    error = api.incident(api.run(PYTHON % ""))["error"]
    assert error["message"] in ("a\\u0000b", "a\\ud800b")


@pytest.mark.parametrize("result", ["a\0b", float("nan"), 2**70, {1, 2}])
def test_a_result_that_is_not_json_data_fails_one_step(api, tool, result):
    tool(lambda _, context: {"x": result})
    error = api.incident(api.run(PYTHON % ""))["error"]
    assert (error["code"], "x:" in error["message"]) == ("bad_response", True)


def test_a_wakeup_delivered_again_while_its_call_runs_starts_no_second_call(api, service, clock):
    run = api.run(PAY % "")
    (first,) = claim(bus.CALLS)
    leases.hold(first)
    gate, worker = service.hold("/pay"), in_thread(dispatch.deliver, first)
    eventually(lambda: service.received)
    for _ in range(3):  # well past the first lease
        clock.advance("6s")
        leases.renew_due(time.monotonic() + 5 * (_ + 1))
        assert work(bus.CALLS) == 0
    gate.set()
    worker.result()
    leases.release(first)
    assert (api.output(run), len(service.received)) == ({"n": 1}, 1)


def test_a_claim_that_was_handled_does_nothing_a_second_time(api, service):
    run = api.run(PAY % "")
    (claimed,) = claim(bus.CALLS)
    dispatch.deliver(claimed)
    history = api.history(run)
    dispatch.deliver(claimed)
    assert (api.history(run), len(service.received)) == (history, 1)


def test_a_dead_workers_call_is_made_again_without_using_up_an_attempt(api, service, clock):
    run = api.run(PAY % "retry: {max_attempts: 1}")
    claim(bus.CALLS)
    clock.advance("11s")
    assert api.output(run) == {"n": 1}
    assert attempts(api, run, "pay") == ["lost", "succeeded"]


def test_a_dead_workers_irreversible_call_waits_for_an_operator(api, service, clock):
    run = api.run(PAY % "action_class: irreversible")
    claim(bus.CALLS)
    clock.advance("11s")
    assert api.incident(run)["error"]["code"] == "outcome_unknown"
    assert service.received == []


def test_a_worker_that_thaws_after_its_lease_cannot_move_the_run(api, service, clock):
    run = api.run(PAY % "retry: {max_attempts: 3}")
    thaw = in_flight(service, "/pay")
    service.answer("/pay", Answer(body={"n": 2}))
    clock.advance("11s")
    assert api.output(run) == {"n": 2}
    thaw()
    (step,) = api.steps(run, "pay")
    assert (api.output(run), step["output"]["body"]) == ({"n": 2}, {"n": 2})
    assert [(each["late"], each["output"]["body"]) for each in step["attempts"]] == [
        (True, {"n": 1}),
        (False, {"n": 2}),
    ]


def test_a_charge_that_succeeds_after_its_timeout_is_shown_and_can_be_undone(api, service, clock):
    run = api.run(UNDOABLE)
    finish = in_flight(service, "/charge")
    clock.advance("31s")
    work(bus.ENGINE)
    finish()
    (charge,) = api.steps(run, "charge")
    assert (charge["status"], charge["output"]["body"]) == ("timed_out", {"id": "ch_1"})
    api.post(f"/runs/{run}/cancel")
    assert api.settled(run)["status"] == "cancelled"
    assert service.requests("/refund")[0].json == {"id": "ch_1"}


def test_cancel_takes_back_a_call_that_no_worker_has_begun(api, service):
    run = api.run(UNDOABLE)
    assert api.post(f"/runs/{run}/cancel")["status"] == "cancelled"
    work()
    assert service.received == []


def test_cancel_waits_for_a_call_in_flight_until_its_lease_ends(api, service, clock):
    run = api.run(UNDOABLE)
    claim(bus.CALLS)
    assert api.post(f"/runs/{run}/cancel")["status"] == "compensating"
    clock.advance("11s")
    assert api.settled(run)["status"] == "incident"
    api.post(f"/incidents/{api.incident(run)['id']}/did-not-happen")
    assert api.settled(run)["status"] == "cancelled"
    assert (attempts(api, run, "charge"), service.received) == (["lost"], [])


def test_a_paused_run_makes_no_call_until_it_resumes(api, service):
    run = api.run(PAY % "")
    api.post(f"/runs/{run}/pause")
    assert (api.settled(run)["status"], service.received) == ("paused", [])
    api.post(f"/runs/{run}/resume")
    assert api.output(run) == {"n": 1}
    assert [attempt["number"] for attempt in api.steps(run, "pay")[0]["attempts"]] == [1]


def test_a_tool_past_its_deadline_is_timed_out_and_its_late_result_kept(api, tool):
    running, free = threading.Event(), threading.Event()
    tool(lambda _, context: running.set() or (free.wait() and {"cancelled": context.cancelled}))
    run = api.run(PYTHON % "retry: {max_attempts: 1, attempt_timeout: 1h}")
    worker = in_thread(work, bus.CALLS)
    running.wait()
    deadlines.enforce(time.monotonic() + 3601)
    (incident,) = eventually(lambda: api.list(f"/incidents?run={run}"))
    assert incident["error"]["code"] == "attempt_timeout"
    free.set()
    worker.result()
    assert api.steps(run, "go")[0]["output"] == {"cancelled": True}
    assert (api.get(f"/runs/{run}")["status"], Wakeup.objects.filter(run_id=run).count()) == ("incident", 0)


def test_a_tool_sees_that_its_run_was_cancelled(api, tool):
    running = threading.Event()
    tool(lambda _, context: running.set() or eventually(lambda: context.cancelled))
    run = api.run(PYTHON % "")
    worker = in_thread(work, bus.CALLS)
    running.wait()
    api.post(f"/runs/{run}/cancel")
    worker.result()
    assert api.settled(run)["status"] == "cancelled"


def test_a_result_may_hold_subclasses_of_numbers_and_text(api, tool):
    kinds = [type("Own", (base,), {}) for base in (float, int, str)]
    tool(lambda *_: {kinds[2]("key"): [kind(2) for kind in kinds] + [True]})
    assert repr(api.output(api.run(PYTHON % ""))) == "{'got': {'key': [2.0, 2, '2', True]}}"


def test_a_tool_that_raises_what_is_no_exception_still_fails_its_attempt(api, tool):
    def cancelled(input, context):
        raise asyncio.CancelledError

    tool(cancelled)
    assert api.incident(api.run(PYTHON % "retry: {max_attempts: 1}"))["error"]["code"] == "tool_error"
