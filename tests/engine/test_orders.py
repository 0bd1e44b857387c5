"""Cancel, terminate, pause and resume."""

import pytest

from tests.engine.harness import BUSY, DECLINED, called, open_tasks, sandbox, start, statuses
from workflows.engine import events
from workflows.testing import HOLD, Refused

THEN = "\n- {id: then, kind: task}"


def paused(fields, *outcomes, more=THEN):
    box = sandbox(f"- {{id: a, {fields}}}" + more)
    box.mock("t", *outcomes or [HOLD])
    run = box.start("w")
    run.pause()
    return box, run


@pytest.mark.parametrize(("order", "status"), [("cancel", "cancelled"), ("terminate", "terminated")])
def test_cancel_and_terminate_lift_a_pause_withdraw_the_work_and_can_be_repeated(order, status):
    box, run = paused("kind: task, timeout: 1d, next: then")
    getattr(run, order)()
    assert (run.status, run.tasks, box.timers(run), statuses(run, "a")) == (status, [], [], ["withdrawn"])
    getattr(run, order)()
    assert box.log[run.id][-1][2] == []


@pytest.mark.parametrize("order", ["cancel", "terminate", "pause", "resume"])
def test_a_run_that_ended_another_way_refuses_an_order(order):
    with pytest.raises(Refused) as refusal:
        getattr(start("- {id: a, kind: end}"), order)()
    assert refusal.value.code == "run_ended"


def test_terminate_does_not_wait_for_a_call_but_its_result_is_recorded():
    _, run = paused("kind: call, tool: t, next: then")
    run.terminate()
    assert run.status == "terminated"
    run.held().finish("late")
    assert (run.steps[0].output, run.path) == ("late", ["a"])


@pytest.mark.parametrize(
    ("work", "arrive"),
    [
        ("kind: task", lambda box, run: run.task().complete()),
        ("kind: signal, signal: go", lambda box, run: run.signal("go")),
        ("kind: signal, signal: go, key: k", lambda box, run: box.signal("go", key="k")),
        ("kind: call, tool: t", lambda box, run: run.held().finish()),
        ("kind: timer, duration: 1h", lambda box, run: box.advance("1h")),
    ],
)
def test_what_arrives_during_a_pause_is_kept_until_the_run_resumes(work, arrive):
    box, run = paused(f"{work}, set: {{done: true}}, next: then")
    arrive(box, run)
    assert (run.status, run.path, run.state) == ("paused", ["a"], {})
    run.resume()
    assert (open_tasks(run), run.state) == (["then"], {"done": True})


def test_what_arrived_during_a_pause_is_applied_in_its_order():
    steps = """
    - {id: split, kind: fork, next: [a, b]}
    - {id: a, kind: task, set: {seen: "${ state.seen + 'a' }"}}
    - {id: b, kind: task, set: {seen: "${ state.seen + 'b' }"}}
    """
    run = start(steps, "state: {seen: ''}")
    run.pause()
    run.task("b").complete()
    run.task("a").complete()
    run.resume()
    assert run.output == {"seen": "ba"}


def test_a_timeout_and_an_escalation_wait_for_the_resume():
    box, run = paused("kind: task, timeout: 2d, escalations: [{after: 1d, remind: true}], on_timeout: then")
    task = run.task()
    box.advance("3d")
    assert (task.status, task.reminders) == ("open", 0)
    run.resume()
    assert (task.status, task.reminders, open_tasks(run)) == ("withdrawn", 1, ["then"])


@pytest.mark.parametrize("each", ["", "each: {items: [1, 2]}, "])
def test_work_that_finished_in_time_during_a_pause_does_not_time_out(each):
    box, run = paused(f"kind: task, {each}timeout: 1d, on_timeout: then")
    for task in run.tasks:
        task.complete()
    box.advance("2d")
    run.resume()
    assert (run.status, statuses(run, "a")) == ("completed", ["completed"])


def test_an_item_that_failed_during_a_pause_stops_the_timeout_as_it_would_have():
    box, run = paused("kind: call, tool: t, each: {items: [1, 2]}, timeout: 10s", more="")
    run.held("a", 0).finish(DECLINED)
    box.advance("10s")
    run.resume()
    assert [(incident.index, incident.error["code"]) for incident in run.incidents] == [(0, "declined")]


def test_no_retry_starts_during_a_pause():
    box, run = paused("kind: call, tool: t, next: then", BUSY, "ok")
    box.advance("1h")
    assert called(run) == ["a"]
    run.resume()
    assert (called(run), open_tasks(run)) == (["a", "a"], ["then"])


def test_an_operators_retry_waits_for_the_resume():
    _, run = paused("kind: call, tool: t, next: then", DECLINED, "ok")
    run.incident().retry()
    assert (run.status, called(run)) == ("paused", ["a"])
    run.resume()
    assert open_tasks(run) == ["then"]


def test_a_call_that_no_worker_has_begun_waits_for_the_resume_and_is_still_the_first_attempt():
    box = sandbox("- {id: hear, kind: signal, signal: go, next: a}\n- {id: a, kind: call, tool: echo}")
    run, world = box.start("w"), box._world
    world.apply(run._rows, events.SignalReceived(world.signals.store(None), "go"))
    run.pause()
    assert run.calls == []
    run.resume()
    assert ([call.attempt for call in run.calls], run.status) == ([1], "completed")
