from datetime import date

import pytest

from tests.engine.harness import BUSY, Checked, called, open_tasks, sandbox, start, statuses, workflow
from workflows.testing import HOLD, Calendar

LATE = "\n- {id: late, kind: end, output: '${ state.?code.orValue(\"late\") }'}"


def test_a_timer_is_never_early():
    box = sandbox("- {id: nap, kind: timer, duration: 1h30m}")
    run = box.start("w")
    assert run.waiting_on == [
        {"step": "nap", "reason": "timer", "since": "2030-01-07T09:00:00Z", "until": "2030-01-07T10:30:00Z"}
    ]
    box.advance("1h29m59s999ms")
    assert run.status == "waiting"
    box.advance("1ms")
    assert run.status == "completed"


def test_a_timer_waits_until_a_timestamp_and_one_in_the_past_fires_at_once():
    steps = '- {id: nap, kind: timer, until: "${ input.at }"}'
    assert start(steps, at="2030-02-01T10:00:00+01:00").waiting_on[0]["until"] == "2030-02-01T09:00:00Z"
    assert start(steps, at="2020-02-01T10:00:00+01:00").status == "completed"


@pytest.mark.parametrize(("field", "value"), [("until", "2030-02-01T10:00:00"), ("duration", 5)])
def test_a_time_that_is_unclear_opens_an_incident(field, value):
    error = start(f'- {{id: nap, kind: timer, {field}: "${{ input.v }}"}}', v=value).incident().error
    assert (error["code"], f"`{field}`" in error["message"]) == ("expression_error", True)


def test_a_business_day_is_the_same_time_on_the_next_working_day_of_the_workflows_calendar():
    calendars = {"office": Calendar(closed=frozenset({date(2030, 1, 14)}))}
    steps = "- {id: nap, kind: timer, duration: 1 business day}"
    box = sandbox(steps, "calendar: office", calendars=calendars, now="2030-01-11T15:00:00Z")
    assert box.start("w").waiting_on[0]["until"] == "2030-01-15T15:00:00Z"


def test_a_calendar_that_does_not_exist_opens_an_incident():
    run = start("- {id: nap, kind: timer, duration: 1 business day}", "calendar: office")
    assert "`office` does not exist" in run.incident().error["message"]


@pytest.mark.parametrize("work", ["kind: task", "kind: signal, signal: s, key: k", "kind: subworkflow, workflow: c"])
def test_a_timeout_withdraws_the_wait_and_takes_its_edge(work):
    steps = f"- {{id: a, {work}, timeout: 1d, set: {{code: done}}, on_timeout: late}}" + LATE
    box = sandbox(steps, "", workflow("- {id: ask, kind: task}", id="c"))
    run = box.start("w")
    box.advance("1d")
    assert (run.output, statuses(run, "a")) == ("late", ["timed_out"])
    assert [task for each in box.runs for task in each.tasks] == []


def test_a_timeout_may_be_a_timestamp():
    run = start('- {id: a, kind: task, timeout: "2030-03-01T00:00:00Z"}')
    assert run.waiting_on[0]["until"] == "2030-03-01T00:00:00Z"


def test_a_step_that_finishes_in_time_cancels_its_timeout():
    box = sandbox("- {id: a, kind: task, timeout: 1d, next: b}\n- {id: b, kind: task}")
    run = box.start("w")
    run.task().complete()
    assert box.timers(run) == []


def test_a_timeout_that_on_timeout_does_not_take_is_a_failure():
    steps = """
    - id: a
      kind: task
      timeout: 1d
      on_timeout: {to: late, when: "false"}
      on_failure: {to: late, set: {code: "${ error.code }"}}
    - {id: late, kind: end}
    """
    box = sandbox(steps)
    run = box.start("w")
    box.advance("1d")
    assert run.output == {"code": "timeout"}


def test_a_timeout_covers_the_retries_too():
    box = sandbox("- {id: a, kind: call, tool: t, retry: {delay: 1m}, timeout: 90s, on_timeout: late}" + LATE)
    box.mock("t", BUSY)
    run = box.start("w")
    box.advance("1h")
    assert (run.output, called(run)) == ("late", ["a", "a"])


def test_an_open_incident_stops_the_timeout_and_a_retry_starts_it_afresh():
    steps = "- {id: a, kind: call, tool: t, retry: {max_attempts: 1}, timeout: 10s, on_timeout: late}" + LATE
    box = sandbox(steps)
    box.mock("t", BUSY, HOLD)
    run = box.start("w")
    box.advance("1h")
    run.incident().retry()
    box.advance("9s")
    assert run.status == "running"
    box.advance("1s")
    assert run.output == "late"


def test_retrying_a_timed_out_task_opens_a_new_one():
    box = Checked(workflow("- {id: a, kind: task, timeout: 1d}"))
    run = box.start("w")
    first = run.task()
    box.advance("1d")
    assert (run.incident().error["code"], first.status, open_tasks(run)) == ("timeout", "withdrawn", [])
    run.incident().retry()
    run.task().complete()
    assert run.status == "completed"
