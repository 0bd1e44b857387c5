from django.db import transaction

from tests.support.bus import claim, work
from tests.support.service import Answer
from tests.support.waiting import in_thread, until_blocked
from workflows import bus
from workflows.bus import dispatch
from workflows.models import StepItem, Timer, Wakeup

BOTH = """
id: both
state: {joined: 0}
steps:
  - {id: split, kind: fork, next: [left, right]}
  - {id: left, kind: call, tool: test.nothing, next: meet}
  - {id: right, kind: call, tool: test.nothing, next: meet}
  - {id: meet, kind: join, set: {joined: "${ state.joined + 1 }"}}
"""
EITHER = """
id: either
steps:
  - {id: split, kind: fork, next: [first, second]}
  - {id: first, kind: task, timeout: 1d, next: meet}
  - {id: second, kind: task, timeout: 1d, escalations: [{after: 1h, remind: true}], next: meet}
  - {id: meet, kind: join, mode: any, next: hear}
  - {id: hear, kind: signal, signal: go}
"""
LINES = """
id: lines
steps:
  - {id: price, kind: call, tool: test.echo, each: {items: "${ input.lines }", concurrency: 3, %s},
     input: "${ item }", set: {all: "${ result }"}}
"""
INSTALMENTS = """
id: instalments
state: {paid: 0}
steps:
  - {id: charge, kind: call, tool: http.request,
     input: {method: POST, url: SERVICE/charge, json: {n: "${ state.paid }"}},
     set: {paid: "${ state.paid + 1 }"}, compensation: refund, next: [{to: charge, when: state.paid < 3}, {to: hear}]}
  - {id: hear, kind: signal, signal: go}
  - {id: refund, kind: call, tool: http.request,
     input: {method: POST, url: SERVICE/refund, json: "${ original.input.json }"}}
"""


def test_two_workers_that_finish_the_last_two_branches_at_once_fire_the_join_once(api):
    run = api.run(BOTH)
    claims = claim(bus.CALLS, slots=2)
    with transaction.atomic():
        api.signal(run, "holds-the-lock")
        workers = [in_thread(dispatch.deliver, each) for each in claims]
        until_blocked(2)
    assert [worker.result() for worker in workers] == [None, None]
    assert (api.output(run), len(api.steps(run, "meet"))) == ({"joined": 1}, 1)


def test_one_managers_approval_takes_the_others_task_and_timers_in_the_same_transaction(api):
    run = api.run(EITHER)
    api.finish(run, "first")
    assert sorted(task["status"] for task in api.list("/tasks")) == ["completed", "withdrawn"]
    assert [timer.status for timer in Timer.objects.filter(run=run)] == ["cancelled"] * 3
    assert not Wakeup.objects.filter(run_id=run, kind="timer").exists()


def test_a_loop_that_never_waits_takes_turns_and_meets_its_limit(api):
    api.publish("id: spin\nmax_loop_iterations: 450\nsteps: [{id: spin, kind: assign, next: spin}]")
    run = api.post("/runs", {"workflow": "spin"})
    assert (run["status"], len(api.steps(run["id"], "spin"))) == ("running", 100)
    assert api.incident(run["id"])["error"]["code"] == "loop_limit"
    assert [row["iteration"] for row in api.steps(run["id"], "spin")] == list(range(1, 451))


def test_a_long_list_is_kept_in_rows_and_not_in_the_snapshot(api):
    lines = [{"n": n} for n in range(57)] + [None, 1e22, "text"]
    run = api.run(LINES % "", lines=lines)
    executions = api.get(f"/runs/{run}/snapshot")["executions"].values()
    assert [len(each["each"]["upcoming"]) for each in executions if "each" in each] == [20]
    assert repr(api.output(run)) == repr({"all": lines})
    assert [row["index"] for row in api.steps(run, "price")] == [None, *range(60)]
    assert not StepItem.objects.of(api.tenant).exists()


def test_until_leaves_the_rest_null(api):
    run = api.run(LINES % "until: 'size(results) == 4'", lines=list(range(40)))
    results = api.output(run)["all"]
    assert (len(results), len([result for index, result in enumerate(results) if result == index])) == (40, 4)
    assert results.count(None) == 36


def test_three_instalments_get_three_refunds_latest_first(api, service):
    run = api.run(INSTALMENTS)
    work()
    service.answer("/refund", Answer(), Answer(400))
    api.post(f"/runs/{run}/cancel")
    incident = api.incident(run)
    entries = [(entry["order"], entry["status"]) for entry in api.list(f"/runs/{run}/compensations")]
    assert entries == [(3, "completed"), (2, "failed"), (1, "pending")]
    api.post(f"/incidents/{incident['id']}/retry")
    assert api.settled(run)["status"] == "cancelled"
    assert [request.json["n"] for request in service.requests("/refund")] == [2, 1, 1, 0]


def test_completion_leaves_the_entries_skipped(api):
    run = api.run(INSTALMENTS)
    api.signal(run, "go")
    api.output(run)
    assert [entry["status"] for entry in api.list(f"/runs/{run}/compensations")] == ["skipped"] * 3


def test_an_item_in_an_incident_leaves_its_place_to_the_next(api, service):
    service.answer("/2", Answer(400))
    step = {"id": "go", "kind": "call", "tool": "http.request", "input": {"url": service.url + "/${ item }"}}
    run = api.run({"id": "lines", "steps": [step | {"each": {"items": [1, 2, 3], "concurrency": 1}}]})
    incident = api.incident(run)
    assert service.paths() == ["/1", "/2", "/3"]
    api.post(f"/incidents/{incident['id']}/retry")
    assert api.settled(run)["status"] == "completed"


def test_a_failing_run_shows_its_error_while_it_is_being_undone(api):
    run = api.run("""
        id: undone
        steps:
          - {id: note, kind: assign, compensation: undo, next: stop}
          - {id: stop, kind: fail, code: no_stock}
          - {id: undo, kind: task}""")
    undoing = api.get(f"/runs/{run}")
    assert (undoing["status"], undoing["error"]["code"]) == ("compensating", "no_stock")
    assert api.post(f"/runs/{run}/terminate")["error"] is None
