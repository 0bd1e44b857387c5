import pytest

from tests.language.helpers import codes, report_on

END = "{id: a, kind: end}"
VARIABLES = ("input", "state", "now", "run", "result", "error", "results", "item", "index", "original")
EVERYWHERE = {"input", "state", "now", "run"}
EACH = "kind: call, tool: t, each: {items: []}"


def output(expression, header=""):
    return report_on(f'{{id: a, kind: end, output: "${{ {expression} }}"}}', header)


def available(steps, header=""):
    """The variables that may be read where `X` stands."""

    def accepts(name):
        written = [text.replace("X", f"'${{ dyn({name}) }}'") for text in (steps, header)]
        errors = report_on(*written).errors
        assert {error.code for error in errors} <= {"bad_expression"}
        return not errors

    return set(filter(accepts, VARIABLES))


@pytest.mark.parametrize(
    ("fields", "more"),
    [
        ("kind: assign, when: X", set()),
        ("kind: assign, set: {x: X}", {"result"}),
        ("kind: assign, next: {to: a, when: X, set: {x: X}}", {"result"}),
        ("kind: task, on_failure: {to: a, when: X}", {"error"}),
        ("kind: task, timeout: 1s, on_timeout: {to: a, set: {x: X}}", {"error"}),
        ("kind: task, title: X", set()),
        ("kind: task, each: {items: []}, assignee: X, escalations: [{after: X}]", {"item", "index"}),
        ("kind: task, each: {items: X}", set()),
        ("kind: task, each: {items: [], until: X}", {"results"}),
        (f"{EACH}, input: {{a: [X]}}", {"item", "index"}),
        (f"{EACH}, approval: {{title: X, roles: [r]}}", {"item", "index"}),
        (f"{EACH}, set: {{x: X}}", {"result"}),
        (f"{EACH}, timeout: X", set()),
        ("kind: decision, rules: [{when: X, then: 1}]", set()),
        ("kind: decision, rules: [{then: X}]", set()),
        ("kind: timer, until: X", set()),
        ("kind: signal, signal: s, key: X", set()),
        ("kind: continue_with, workflow: child, delay: X", set()),
        ("kind: fail, message: X", set()),
    ],
)
def test_each_field_sees_its_own_variables(fields, more):
    assert available(f"{{id: a, {fields}}}") == EVERYWHERE | more


def test_a_compensation_step_sees_the_original():
    assert available("{id: a, kind: task, compensation: u}, {id: u, kind: task, title: X}") == EVERYWHERE | {"original"}


@pytest.mark.parametrize("header", ["state: {x: X}", "business_reference: {parts: {x: X}}"])
def test_there_is_no_state_before_the_first_step(header):
    assert available(END, header) == EVERYWHERE - {"state"}


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("1 +", "does not compile"),
        ("", "does not compile"),
        ("inptu.amount", "Did you mean `input`?"),
        ("coalese(1, 2)", "Did you mean `coalesce`?"),
        ("coalesce(1)", "with 2 to 5 arguments"),
        ("input.name.blank()", "Call it as `blank(...)`, with 1 argument."),
        ("'a' + 1", "does not compile"),
        ("result.id", "`result`, which does not exist here"),
    ],
)
def test_a_bad_expression(expression, said):
    errors = output(expression).errors
    assert codes(errors) == [("bad_expression", "steps[0].output")]
    assert said in errors[0].message


@pytest.mark.parametrize(
    ("condition", "said"), [("1 + 1", "must give a boolean"), ("'${ input.a } > 1'", "one bare expression")]
)
def test_a_bad_condition(condition, said):
    errors = report_on(f"{{id: a, kind: assign, when: {condition}}}").errors
    assert codes(errors) == [("bad_expression", "steps[0].when")]
    assert said in errors[0].message


@pytest.mark.parametrize(
    "expression",
    [
        "1 + 2.5 > 3",
        "size(input.l) == 2.0",
        "input.a ? 1 : null",
        "[1] + [2.5]",
        "[{'a': 1}].map(state, state.a)",
        "[1].map(item, item + 1)",
        "add_time(now, '1d') > now",
    ],
)
def test_what_runs_is_not_refused(expression):
    assert output(expression).errors == []


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("state.totl", "Nothing sets `state.totl`. Did you mean `total`?"),
        ("state['totl']", "Nothing sets `state.totl`."),
        ("[1].map(x, input.amout)", "not in `input_schema.properties`. Did you mean `amount`?"),
    ],
)
def test_a_key_that_cannot_exist(expression, said):
    errors = output(expression, "state: {total: 0}\ninput_schema: {properties: {amount: {}}}").errors
    assert codes(errors) == [("unknown_variable", "steps[0].output")]
    assert said in errors[0].message


def test_a_typo_in_a_guard_is_refused():
    steps = "{id: a, kind: assign, set: {done: true}, next: [{to: a, when: state.dnoe}, e]}, {id: e, kind: end}"
    assert codes(report_on(steps).errors) == [("unknown_variable", "steps[0].next[0].when")]


@pytest.mark.parametrize(
    ("steps", "header", "meant"),
    [
        ("{id: a, kind: end, output: '${ run.startedby }'}", "", "started_by"),
        ("{id: a, kind: task, set: {x: '${ result.outcom }'}}", "", "outcome"),
        ("{id: a, kind: end}", "triggers: [{id: t, kind: event, connection: bank, when: event.paylod}]", "payload"),
    ],
)
def test_an_unknown_key_of_another_variable_is_a_warning(steps, header, meant):
    (warning,) = report_on(steps, header).warnings
    assert (warning.code, f"Did you mean `{meant}`?" in warning.message) == ("unknown_variable", True)


def test_a_misspelt_edge_is_one_error_and_not_one_for_each_step_behind_it():
    steps = "{id: a, kind: assign, next: reviw}, {id: review, kind: task, next: e}, {id: e, kind: end}"
    steps += ", {id: orphan, kind: end}"
    assert [code for code, _ in codes(report_on(steps).errors)] == ["unknown_step", "unreachable_step"]


def test_state_may_be_set_by_any_step_or_edge_and_input_is_open_without_properties():
    steps = (
        "{id: a, kind: task, title: '${ state.x + state.y + input.z }', on_failure: {to: b, set: {x: 1}}},"
        "{id: b, kind: assign, set: {y: 1}}"
    )
    assert report_on(steps).errors == []
