import pytest

from tests.language.helpers import codes, report, report_on
from workflows.language.problems import Invalid

END = "{id: a, kind: end}"


@pytest.mark.parametrize(
    ("text", "path", "said"),
    [
        ("", "", "this is empty"),
        ("- a", "", "this is a list"),
        ("id: w", "steps", "at least one step"),
        ("id: w\nsteps: []", "steps", "at least one step"),
        (f"steps: [{END}]", "id", "`id` is missing"),
        (f"id: Claim\nsteps: [{END}]", "id", "is not an id"),
        (f"id: {'a' * 129}\nsteps: [{END}]", "id", "at most 128"),
    ],
)
def test_a_definition_needs_an_id_and_steps(text, path, said):
    errors = report(text).errors
    assert codes(errors) == [("schema", path)]
    assert said in errors[0].message


@pytest.mark.parametrize(
    ("header", "path", "said"),
    [
        ("role: [a]", "role", "Did you mean `roles`?"),
        ("roles: claims", "roles", "a list of names"),
        ("state: {a-b: 1}", "state.a-b", "cannot be a state key"),
        ("max_loop_iterations: 100001", "max_loop_iterations", "100000"),
        ("business_reference: {uniqe: true}", "business_reference.uniqe", "Did you mean `unique`?"),
        ("input_schema: {properties: {a: {type: txt}}}", "input_schema.properties.a.type", "no type `txt`"),
        ("input_schema: {type: array}", "input_schema", "always an object"),
        ("format: 3", "format", "Expected 1"),
    ],
)
def test_a_bad_top_level_field(header, path, said):
    errors = report_on(END, header).errors
    assert codes(errors) == [("schema", path)]
    assert said in errors[0].message


@pytest.mark.parametrize(
    ("fields", "path", "said"),
    [
        ("name: x", "kind", "needs a `kind`"),
        ("kind: tsk", "kind", "Did you mean `task`?"),
        ("kind: 5", "kind", "The kinds are: assign"),
        ("kind: task, titel: x", "titel", "Did you mean `title`?"),
        ("kind: assign, timeout: 5s", "timeout", "kinds have it: call, agent, task, signal, subworkflow"),
        ("kind: signal, signal: s, each: {items: []}", "each", "kinds have it: call, agent, task, subworkflow"),
        ("kind: call", "tool", "`tool` is missing"),
        ("kind: call, tool: '${ input.t }'", "tool", "literal"),
        ("kind: call, tool: t, connection: '${ input.c }'", "connection", "literal"),
        ("kind: call, tool: t, retry: {delay: '${ input.d }'}", "retry.delay", "literal"),
        ("kind: call, tool: t, retry: {delay: 1 business day}", "retry.delay", "Business time"),
        ("kind: call, tool: t, retry: {attempt_timeout: 0s}", "retry.attempt_timeout", "longer than zero"),
        ("kind: call, tool: t, retry: {max_atempts: 2}", "retry.max_atempts", "Did you mean `max_attempts`?"),
        ("kind: call, tool: t, failure_policy: contnue", "failure_policy", "Did you mean `continue`?"),
        ("kind: call, tool: t, approval: {outcomes: [a]}", "approval.outcomes", "no field `outcomes`"),
        ("kind: call, tool: t, each: {items: 5}", "each.items", "Expected a list"),
        ("kind: call, tool: t, each: {items: [], concurrency: 0}", "each.concurrency", "from 1"),
        ("kind: subworkflow, workflow: '${ input.w }'", "workflow", "literal"),
        ("kind: subworkflow, workflow: child, wait: no", "wait", "`true` or `false`, not text"),
        ("kind: task, outcomes: ['${ input.o }']", "outcomes[0]", "literal"),
        ("kind: task, outcomes: []", "outcomes", "at least 1"),
        ("kind: task, priority: 101", "priority", "from 0 to 100"),
        ("kind: task, timeout: P1.5M", "timeout", "months or years"),
        ("kind: task, due: '2030-01-31T09:00:00'", "due", "no offset"),
        ("kind: task, form: {type: string}", "form", "always an object"),
        ("kind: task, escalations: [{remind: true}]", "escalations[0].after", "missing"),
        ("kind: timer, duration: 5", "duration", "no unit"),
        ("kind: timer", "", "either `duration` or `until`"),
        ("kind: timer, duration: 1s, until: '${ now }'", "", "either `duration` or `until`"),
        ("kind: assign, next: 5", "next", "a step id or edges"),
        ("kind: assign, next: [{when: true}]", "next[0].to", "missing"),
        ("kind: assign, next: {to: a, wen: true}", "next[0].wen", "Did you mean `when`?"),
        ("kind: assign, next: {to: a, background: true}", "next[0].background", "Only a fork"),
        ("kind: fork, when: true", "", "cannot have `when`"),
        ("kind: end, next: a", "", "could never be taken"),
    ],
)
def test_a_bad_field_of_a_step(fields, path, said):
    errors = report_on(f"{{id: a, {fields}}}").errors
    assert codes(errors) == [("schema", f"steps[0].{path}".rstrip("."))]
    assert said in errors[0].message


def test_a_schema_may_hold_the_marks_of_an_expression():
    assert report_on("{id: a, kind: task, form: {description: 'Write ${ here'}}").errors == []


def test_every_problem_is_reported_at_once_in_the_order_of_the_text():
    found = report("""
        id: w
        nmae: Claims
        steps:
          - id: ask
            kind: task
            priority: 007
            title: ${ state.amout }
            set:
              amount: ${ 1 + }
            next:
              - to: pay
                outcome: don
              - to: pya
          - id: pay
            kind: call
            tool: http.reqest
            next:
              when: true
              to: nowhere
          - id: pay
            kind: end
          - id: lost
            kind: timer
            duration: 5
    """)
    assert [
        (*code, error.line, error.column) for code, error in zip(codes(found.errors), found.errors, strict=True)
    ] == [
        ("schema", "nmae", 2, 1),
        ("syntax", "steps[0].priority", 6, 15),
        ("unknown_variable", "steps[0].title", 7, 12),
        ("bad_expression", "steps[0].set.amount", 9, 15),
        ("unknown_outcome", "steps[0].next[0].outcome", 12, 18),
        ("unknown_step", "steps[0].next[1].to", 13, 13),
        ("unknown_tool", "steps[1].tool", 16, 11),
        ("unknown_step", "steps[1].next[0].to", 19, 11),
        ("duplicate_step", "steps[2].id", 20, 9),
        ("unreachable_step", "steps[3].id", 22, 9),
        ("schema", "steps[3].duration", 24, 15),
    ]
    assert found.errors[5].as_json() == {
        "code": "unknown_step",
        "message": "There is no step `pya`. Did you mean `pay`?",
        "path": "steps[0].next[1].to",
        "line": 13,
        "column": 13,
    }
    with pytest.raises(Invalid, match="and 10 more"):
        found.accepted()


def test_a_broken_field_does_not_cause_errors_elsewhere():
    steps = "{id: a, kind: assign, set: [n], next: [5]}, {id: b, kind: end, output: '${ state.n }'}"
    assert codes(report_on(steps).errors) == [("schema", "steps[0].set"), ("schema", "steps[0].next[0]")]
