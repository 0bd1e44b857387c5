import pytest

from tests.language.helpers import codes, report_on

E = "{id: e, kind: end}"
REVIEW = "id: a, kind: task, outcomes: [approve, reject]"
HEADER = "input_schema: {properties: {n: {type: integer}, rate: {type: number}}}"


@pytest.mark.parametrize(
    ("steps", "code", "path", "said"),
    [
        ("{id: a, kind: subworkflow, workflow: chld}", "unknown_workflow", "[0].workflow", "Did you mean `child`?"),
        ("{id: a, kind: call, tool: t, connection: bnk}", "unknown_connection", "[0].connection", "mean `bank`?"),
        (f"{{{REVIEW}, next: {{to: e, outcome: approve}}}}, {E}", "unhandled_outcome", "[0].next", "`reject`"),
        (
            f"{{{REVIEW}, next: {{to: e, when: result.outcome == 'reject'}}}}, {E}",
            *("unhandled_outcome", "[0].next", "`approve`"),
        ),
        (f"{{id: a, kind: assign, next: {{to: e, when: input.n > 1}}}}, {E}", "no_default", "[0].next", "incident"),
        (
            f"{{id: a, kind: task, when: input.n > 1, next: {{to: e, outcome: done}}}}, {E}",
            *("no_default", "[0].next", "incident"),
        ),
        ("{id: a, kind: task, next: b}, {id: b, kind: task, next: a}", "endless_loop", "[1].next", "no way out"),
        (f"{{id: a, kind: task, on_timeout: e}}, {E}", "unused_edge", "[0].on_timeout", "no `timeout`"),
        ("{id: a, kind: end, output: '${ has(input.rat) }'}", "unknown_variable", "[0].output", "mean `rate`?"),
    ],
)
def test_a_warning_does_not_refuse_the_definition(steps, code, path, said):
    found = report_on(steps, HEADER)
    assert found.accepted()["id"] == "w"
    assert codes(found.warnings) == [(code, f"steps{path}")]
    assert said in found.warnings[0].message
    assert found.warnings[0].line == 3


def test_a_calendar_that_does_not_exist_yet():
    (warning,) = report_on(E, "calendar: londn").warnings
    assert (warning.code, warning.line, warning.column) == ("unknown_calendar", 2, 11)


@pytest.mark.parametrize(
    "steps",
    [
        "{id: a, kind: continue_with, workflow: w}",
        f"{{{REVIEW}, next: [{{to: e, outcome: approve}}, {{to: e, when: result.outcome == 'reject'}}]}}, {E}",
        f"{{{REVIEW}, next: [{{to: e, outcome: approve}}, e]}}, {E}",
        "{id: a, kind: end, output: '${ [input.rate / 2, input.n / 2.0, double(input.n) / 2, \"a/b\"] }'}",
        f"{{id: a, kind: task, timeout: 1d, next: a, on_timeout: e}}, {E}",
        "{id: f, kind: fork, next: [a, {to: b, background: true}]}, {id: a, kind: task}, {id: b, kind: task, next: b}",
        "{id: f, kind: fork, next: [a]}, {id: a, kind: task, set: {x: 1}, next: j}, {id: j, kind: join, set: {x: 2}}",
    ],
)
def test_what_is_sound_gets_no_warning(steps):
    found = report_on(steps, HEADER)
    assert found.errors + found.warnings == []
