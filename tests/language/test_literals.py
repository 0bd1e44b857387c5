"""A mistake that a schema can catch is caught on saving, and nothing that could be right is refused."""

import pytest

from tests.language.helpers import codes, report_on
from workflows.language.validation import Catalog
from workflows.steps.parser import validate

END = "{id: e, kind: end}"
NUMBER = "{required: [n], properties: {n: {type: number, minimum: 1}}}"
CASES = "{if: {properties: {kind: {const: a}}}, else: {required: [n]}}"


def form(schema, more=""):
    return report_on(f"{{id: a, kind: task, form: {schema}, {more}}}")


@pytest.mark.parametrize(
    ("schema", "path", "said"),
    [
        ("{requird: [n]}", "requird", "`required`"),
        ("{properties: {n: {minimun: 1}}}", "properties.n.minimun", "`minimum`"),
        (
            "{properties: {n: {items: {anyOf: [{max_length: 1}]}}}}",
            "properties.n.items.anyOf[0].max_length",
            "maxLength",
        ),
        ("{$defs: {n: {max: 1}}}", "$defs.n.max", "`maximum`"),
        ("{amount: {type: number}}", "amount", "under `properties`"),
        ("{properties: {n: {nullable: true}}}", "properties.n.nullable", "Allow null"),
        ("{properties: {n: {format: datetime}}}", "properties.n.format", "`date-time`"),
        ("{properties: {n: {format: iban}}}", "properties.n.format", "`pattern`"),
        ("{required: [n], properties: {n: {readOnly: true}}}", "properties.n.readOnly", "`defaults`"),
        ("{properties: {n: {minimum: 2, maximum: 1}}}", "properties.n.minimum", "No value"),
        ("{required: [m], properties: {n: {}}, additionalProperties: false}", "required[0]", "`m` is required"),
        ("{properties: {n: {type: integer, default: '1'}}}", "properties.n.default", "not of type"),
        (
            "{properties: {a/b c: {$ref: '#/$defs/n', default: 0}}, $defs: {n: {minimum: 1}}}",
            "properties.a/b c.default",
            "min",
        ),
        ("{properties: {n: {items: {enum: [a]}, default: [b]}}}", "properties.n.default[0]", "is not one of"),
    ],
)
def test_a_mistake_in_a_schema_is_named(schema, path, said):
    (error,) = form(schema).errors
    assert (codes([error])[0][1], said in error.message) == (f"steps[0].form.{path}", True)


@pytest.mark.parametrize(
    "schema",
    [
        "{properties: {requird: {}, format: {}, default: {type: string}}}",
        "{properties: {n: {x-unit: kg, 'ui:widget': dial, example: 1, format: textarea, default: {minimun: 1}}}}",
        "{properties: {agreed: {const: true, default: false}, name: {minLength: 1, default: ''}}}",
        "{properties: {to: {default: {}, required: [n], properties: {n: {default: 1}}}}}",
    ],
)
def test_a_sound_schema_passes_in_silence(schema):
    assert (form(schema).errors, form(schema).warnings) == ([], [])


def test_a_keyword_that_may_be_for_ones_own_ui_is_a_warning():
    found = form("{properties: {n: {placeholder: kg}}}")
    assert (found.errors, [warning.code for warning in found.warnings]) == ([], ["unknown_keyword"])


@pytest.mark.parametrize(
    ("defaults", "path"),
    [("{n: many}", "n"), ("{n: 0.5}", "n"), ("{nn: 1}", "nn"), ("{n: 'EUR ${ input.n }'}", "n")],
)
def test_defaults_that_do_not_fit_the_form_are_refused(defaults, path):
    assert codes(form(NUMBER, f"defaults: {defaults}").errors) == [("bad_value", f"steps[0].defaults.{path}")]


@pytest.mark.parametrize("defaults", ["{}", "{n: null}", "{n: '${ input.n }'}", "'${ input }'", "{for_my_ui: 1}"])
def test_defaults_may_be_partial_or_computed(defaults):
    assert form(NUMBER, f"defaults: {defaults}").errors == []


@pytest.mark.parametrize(
    ("schema", "value", "wrong"),
    [
        (NUMBER, "{n: 0}", ".n"),
        (NUMBER, "{m: '${ now }'}", ".n"),
        (NUMBER, "{n: ['${ now }']}", ".n"),
        (NUMBER, "{n: '${ 1 }'}", None),
        (NUMBER, """'${ {"n": 1} }'""", None),
        (CASES, "{kind: b}", ".n"),
        (CASES, "{kind: '${ now }'}", None),
        ("{oneOf: [{properties: {n: {const: 1}}}, {properties: {n: {const: 2}}}]}", "{n: '${ 1 }'}", None),
    ],
)
def test_an_output_or_an_input_that_cannot_fit_is_refused(schema, value, wrong):
    trigger = f"triggers: [{{id: t, kind: cron, cron: '0 0 * * *', input: {value}}}]"
    found = {
        "steps[0].output": report_on(f"{{id: e, kind: end, output: {value}}}", f"output_schema: {schema}"),
        "output": report_on(END, f"output_schema: {schema}\noutput: {value}"),
        "triggers[0].input": report_on(END, f"input_schema: {schema}\n{trigger}"),
        "steps[0].input": report_on(
            f"{{id: e, kind: continue_with, workflow: w, input: {value}}}", f"input_schema: {schema}"
        ),
    }
    for path, report in found.items():
        assert codes(report.errors) == ([("bad_value", path + wrong)] if wrong else [])


def test_a_childs_input_is_refused_only_for_a_version_that_cannot_change():
    catalog = Catalog(input_schema=lambda workflow, version: {"required": ["n"]})
    text = "{id: w, steps: [{id: a, kind: subworkflow, workflow: child, version: 1}]}"
    assert codes(validate(text, catalog).errors) == [("bad_value", "steps[0].input.n")]
    latest = validate(text.replace(", version: 1", ""), catalog)
    assert (latest.errors, codes(latest.warnings)) == ([], [("bad_value", "steps[0].input.n")])


@pytest.mark.parametrize(
    ("schema", "further", "refused"),
    [
        ("{properties: {n: {}}, additionalProperties: false}", "{required: [why]}", True),
        ("{properties: {n: {}}, unevaluatedProperties: false}", "{properties: {why: {}}}", True),
        (NUMBER, "{properties: {why: {}}, additionalProperties: false}", True),
        ("{properties: {why: {}}, additionalProperties: false}", "{required: [why]}", False),
    ],
)
def test_a_closed_form_cannot_forbid_what_an_outcome_needs(schema, further, refused):
    found = form(schema, f"outcome_forms: {{done: {further}}}")
    assert codes(found.errors) == [("schema", "steps[0].outcome_forms.done")] * refused
