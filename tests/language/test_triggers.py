from datetime import timedelta
from itertools import islice, takewhile

import pytest

from tests.language.helpers import CATALOG, codes, report_on
from workflows.language.cron import Cron
from workflows.language.durations import parse_timestamp
from workflows.language.release import graph_hash
from workflows.sdk import End, OnEvent, OnSchedule, Workflow
from workflows.steps.parser import check

CRON, EVENT = "{id: t, kind: cron, cron: '0 * * * *', %s}", "{id: t, kind: event, connection: bank, %s}"


def report(triggers):
    return report_on("{id: a, kind: end}", f"triggers: [{triggers}]")


@pytest.mark.parametrize(
    ("triggers", "code", "path", "said"),
    [
        ("{id: t, kind: cron, cron: '* * *'}", "schema", "cron", "five fields"),
        ("{id: t, kind: cron, cron: '61 * * * *'}", "schema", "cron", "The minute of"),
        ("{id: t, kind: cron, cron: '0 0 30 2 *'}", "schema", "cron", "day-of-month"),
        ("{id: t, kind: cron, cron: '0 0 */30 * 1#2'}", "schema", "cron", "No date fits"),
        ("{id: t, kind: cron}", "schema", "cron", "missing"),
        ("{id: t, kind: corn}", "schema", "kind", "Did you mean `cron`?"),
        (CRON % "timezone: europe/berlin", "schema", "timezone", "Did you mean `Europe/Berlin`?"),
        (CRON % "timezone: ../../etc", "schema", "timezone", "no time zone"),
        (CRON % "catchup: all", "schema", "catchup", "Did you mean `catch_up`?"),
        (CRON % "overlap: never", "schema", "overlap", "`allow` or `skip`"),
        (CRON % "input: [1]", "schema", "input", "an object"),
        (CRON % "input: {a: '${ event.id }'}", "bad_expression", "input.a", "Here there are: scheduled_at, now"),
        (EVENT % "when: input.a", "bad_expression", "when", "Here there are: event, now"),
        (EVENT % "signal: {name: paid}", "schema", "signal.key", "missing"),
        (EVENT % "signal: {name: a, key: b, paylod: 1}", "schema", "signal.paylod", "Did you mean `payload`?"),
        (EVENT % "signal: {name: a, key: '${ 1 + }'}", "bad_expression", "signal.key", "does not compile"),
    ],
)
def test_a_fault_is_reported_in_its_place(triggers, code, path, said):
    errors = report(triggers).errors
    assert codes(errors) == [(code, f"triggers[0].{path}")]
    assert said in errors[0].message


def test_a_bad_trigger_hides_no_other_problem():
    found = report_on(
        "{id: a, kind: assign, set: {b: '${ scheduled_at }'}}", f"triggers: [7, {EVENT % ''}, {CRON % ''}]"
    )
    assert codes(found.errors) == [
        ("schema", "triggers[0]"),
        ("schema", "triggers[2].id"),
        ("bad_expression", "steps[0].set.b"),
    ]
    assert codes(report_on("{id: a, kind: end}", "triggers: {}").errors) == [("schema", "triggers")]


def test_a_missing_connection_is_a_warning():
    assert codes(report("{id: t, kind: event, connection: bnak}").warnings) == [
        ("unknown_connection", "triggers[0].connection")
    ]


def test_a_class_gives_the_same_document_as_yaml():
    class Nightly(Workflow):
        id = "w"
        triggers = [
            OnSchedule("t", "0  2 * * *", timezone="UTC"),
            OnEvent("e", "bank", signal={"name": "a", "key": "b"}),
        ]
        steps = [End(id="a")]

    triggers = "{id: t, kind: cron, cron: 0 2 * * *}, {id: e, kind: event, connection: bank, signal: {name: a, key: b}}"
    assert graph_hash(check(Nightly, CATALOG)[1].accepted()) == graph_hash(report(triggers).accepted())


@pytest.mark.parametrize(
    ("line", "after", "expected"),
    [
        ("15 30 2 * * *", "2030-03-30T12:00:00Z", ["03-31 01:00:15", "04-01 00:30:15"]),
        ("15 30 2 * * *", "2030-10-26T12:00:00Z", ["10-27 00:30:15", "10-28 01:30:15"]),
        ("30 2 * * *", "2030-10-27T01:15:00Z", ["10-28 01:30:00", "10-29 01:30:00"]),
        ("*/20 * * * * *", "2030-10-27T00:59:39.5Z", ["10-27 00:59:40", "10-27 01:00:00"]),
    ],
)
def test_the_clocks_changing_neither_drops_nor_doubles_an_instant(line, after, expected):
    instants = islice(Cron(line, "Europe/Berlin").after(parse_timestamp(after)), 2)
    assert [f"{instant:%m-%d %H:%M:%S}" for instant in instants] == expected


@pytest.mark.parametrize("line", ["30 2 * * *", "0 * * * *", "10,50 */20 1-3 * * *"])
@pytest.mark.parametrize("night", ["2030-03-31", "2030-10-27"])
def test_bisecting_finds_the_instant_that_counting_does(line, night):
    cron, midnight = Cron(line, "Europe/Berlin"), parse_timestamp(f"{night}T00:00:00Z")
    first = cron.following(midnight - timedelta(days=1))
    for until in (midnight + timedelta(minutes=10 * step, seconds=0.5) for step in range(15)):
        counted = [first, *takewhile(until.__ge__, cron.after(first))]
        assert cron.latest(first, until) == counted[-1]
