"""Months, years and plain dates, in the calendar's time zone."""

import pytest

from tests.language.helpers import NOW, codes, report_on
from workflows.language.business_time import MissingCalendar
from workflows.language.expressions import ExpressionError, Scope, compile_expression
from workflows.testing import Calendar, Sandbox

BERLIN = Calendar("Europe/Berlin")  # in 2030 its clocks change on 31 March and 27 October


def evaluate(source, calendar=BERLIN):
    return compile_expression(source).evaluate(Scope({"now": NOW}, calendar))


@pytest.mark.parametrize(
    ("start", "duration", "end"),
    [
        ("2030-01-31T09:00:00Z", "P1M", "2030-02-28T09:00:00Z"),
        ("2032-01-31T09:00:00Z", "1 month", "2032-02-29T09:00:00Z"),
        ("2030-01-31T09:00:00Z", "2 months", "2030-03-31T08:00:00Z"),
        ("2032-02-29T09:00:00Z", "P1Y", "2033-02-28T09:00:00Z"),
        ("2030-01-31T09:00:00Z", "1 year 1 month", "2031-02-28T09:00:00Z"),
        ("2030-01-31T09:00:00Z", "P1Y2M3DT1H30M", "2031-04-03T09:30:00Z"),
        ("2030-03-31T09:00:00Z", "-P1M", "2030-02-28T10:00:00Z"),
        ("2030-01-15T09:00:00Z", "-3 months", "2029-10-15T08:00:00Z"),
        ("2030-01-31T23:30:00Z", "P1M", "2030-02-28T23:30:00Z"),  # 1 February in Berlin
        ("2030-01-31T01:30:00Z", "P2M", "2030-03-31T01:30:00Z"),  # 02:30 is skipped
        ("2030-09-27T00:30:00Z", "P1M", "2030-10-27T00:30:00Z"),  # 02:30 comes twice
        ("2030-10-27T01:30:00Z", "P0M", "2030-10-27T01:30:00Z"),
        ("2030-01-31T09:00:00Z", "PT1M", "2030-01-31T09:01:00Z"),
        ("2030-01-31", "P1M", "2030-02-27T23:00:00Z"),
        ("2030-10-01", "30d", "2030-10-30T23:00:00Z"),
        ("2030-04-01", "-P2D", "2030-03-29T23:00:00Z"),
        ("2030-01-04", "1 business day", "2030-01-06T23:00:00Z"),
        ("2030-01-04", "2 business hours", "2030-01-04T10:00:00Z"),
    ],
)
def test_add_time_counts_on_the_calendar(start, duration, end):
    assert evaluate(f"add_time('{start}', '{duration}')") == end


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("days_between('2030-03-30', '2030-04-01')", 2),
        ("days_between('2030-01-31', now)", -27),
        ("days_between('2030-01-01T22:59:00Z', '2030-01-01T23:00:00Z')", 1),
        ("start_of_month('2030-01-31T23:30:00Z')", "2030-02-01"),
        ("end_of_month(add_time('2030-01-31', 'P1M'))", "2030-02-28"),
        ("date_of(add_time('2030-01-31', 'P1M'))", "2030-02-28"),
        ("timestamp(end_of_month(now))", "2030-01-30T23:00:00Z"),
        ("now < add_time('2029-12-05', 'P1M')", True),
    ],
)
def test_the_date_functions_go_by_the_local_day(source, expected):
    assert evaluate(source) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("add_time('2030-02-30', 'P1M')", "no date `2030-02-30`"),
        ("add_time('9999-12-01', 'P1M')", "outside the years"),
        ("add_time('0001-01-01', '0s')", "outside the years"),
        ("date_of('9999-12-31T23:30:00Z')", "outside the years"),
        ("add_time(now, 'P101Y')", "longer than 100 years"),
        ("add_time(now, 'P1MT')", "not a duration"),
        ("days_between(now, 5)", "not a timestamp"),
    ],
)
def test_an_impossible_date_is_an_error(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(source)


@pytest.mark.parametrize("source", ["add_time(now, 'P1M')", "timestamp('2030-01-31')", "date_of(now)"])
def test_a_missing_calendars_time_zone_is_not_guessed(source):
    with pytest.raises(ExpressionError, match="`gone` does not exist"):
        evaluate(source, MissingCalendar(name="gone"))


@pytest.mark.parametrize(
    ("step", "end"),
    [
        ("kind: timer, duration: P1M", "2030-02-28T09:00:00Z"),
        ("kind: timer, until: 2030-07-01", "2030-06-30T22:00:00Z"),
        ("kind: timer, until: '${ end_of_month(add_time(now, \"1d\")) }'", "2030-02-27T23:00:00Z"),
        ("kind: signal, signal: s, timeout: 3 months, on_timeout: done", "2030-04-30T08:00:00Z"),
        ("kind: signal, signal: s, timeout: 2030-02-01, on_timeout: done", "2030-01-31T23:00:00Z"),
    ],
)
def test_a_step_waits_until_the_local_moment(step, end):
    steps = f"[{{id: a, {step}, next: done}}, {{id: done, kind: end, output: '${{ now }}'}}]"
    box = Sandbox(f"id: w\ncalendar: berlin\nsteps: {steps}", now="2030-01-31T09:00:00Z", calendars={"berlin": BERLIN})
    run = box.start("w")
    box.advance("1 year")
    assert run.output == end


@pytest.mark.parametrize(("due", "at"), [("2030-02-15", "2030-02-14T23:00"), ("P1Y", "2031-01-07T09:00")])
def test_a_task_is_due_by_the_calendar(due, at):
    text = f"id: w\ncalendar: berlin\nroles: [a]\nsteps: [{{id: a, kind: task, due: {due}}}]"
    assert Sandbox(text, calendars={"berlin": BERLIN}).start("w").task().due.isoformat().startswith(at)


def test_months_are_refused_where_there_is_no_calendar():
    report = report_on("{id: a, kind: call, tool: t, retry: {delay: P1M}}")
    assert codes(report.errors) == [("schema", "steps[0].retry.delay")]
    assert "Months and years cannot be used here" in report.errors[0].message


def test_an_escalation_and_a_successors_delay_count_in_months():
    task = "{id: a, kind: task, roles: [a], escalations: [{after: 1 month, add_roles: [b]}], next: b}"
    steps = f"[{task}, {{id: b, kind: continue_with, workflow: next, delay: P1Y}}]"
    successor = "id: next\nsteps: [{id: a, kind: end, output: '${ now }'}]"
    box = Sandbox(f"id: w\nsteps: {steps}", successor, now="2030-01-31T09:00:00Z")
    run = box.start("w")
    box.advance("27d23h")
    assert run.task().roles == ["a"]
    box.advance("1h")
    assert run.task().roles == ["a", "b"]
    run.task().complete()
    box.advance("P2Y")
    assert box.runs[-1].output == "2031-02-28T09:00:00Z"
