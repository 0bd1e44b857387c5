"""`/` never truncates in a definition that is saved now, and stored versions keep their meaning."""

import pytest

from tests.language.helpers import codes, hash_of, report
from workflows.language.release import graph_hash
from workflows.sdk import End, Workflow
from workflows.testing import Sandbox

NUMBER = "input_schema: {properties: {n: {type: number}}}"


def text(expression, header=""):
    return f"id: w\n{header}\nsteps: [{{id: a, kind: end, output: '${{ {expression} }}'}}]"


def as_released(expression):
    return {"format": 1, "id": "w", "steps": [{"id": "a", "kind": "end", "output": f"${{ {expression} }}"}]}


class Halves(Workflow):
    id = "w"
    steps = [End("a", "${ input.n / 2 }")]


@pytest.mark.parametrize(
    "definition",
    [
        text("input.n / 2"),
        text("input.n / 2", "format: 2"),
        text("input.n / 2", NUMBER),
        text("input.n / 2.0", "format: 1"),
        text("input.n / 2", "input_schema: {properties: {n: {type: number, allOf: [{type: integer}]}}}"),
        text('[{"n": 7}].map(input, input.n / 2)[0]', NUMBER),
        Halves,
        Halves.document(),
    ],
)
def test_a_new_definition_never_truncates(definition):
    assert Sandbox(definition).start("w", {"n": 7}).output == 3.5


def test_a_definition_that_says_format_1_is_told_what_to_write():
    errors = report(text("input.n / 2", "format: 1")).errors
    assert codes(errors) == [("bad_expression", "steps[0].output")]
    assert "`div(a, b)`" in errors[0].message


def test_a_stored_version_truncates_as_it_did_and_adds_in_decimal():
    box = Sandbox()
    box.publish(as_released("[[0, 1, 2, 3][input.n / 2], -input.n / 2 * 0.1, input.n / 2.0]"), stored=True)
    assert box.start("w", {"n": 7}).output == [3, -0.3, 3.5]


@pytest.mark.parametrize("expression", ["input.n + 1", "input.n / 2.0", "double(input.n) / 2", '"a/b"'])
@pytest.mark.parametrize("header", ["", "format: 1", "format: 2"])
def test_the_hash_stays_where_the_meaning_does(expression, header):
    assert hash_of(text(expression, header)) == graph_hash(as_released(expression))


def test_the_hash_changes_with_the_meaning():
    assert hash_of(text("input.n / 2")) != graph_hash(as_released("input.n / 2"))
    assert report(text("input.n / 2", NUMBER)).accepted()["format"] == 1


def test_a_literal_with_too_many_digits_is_refused_on_saving():
    assert codes(report(text("0.1234567890123456789 + 1")).errors) == [("bad_expression", "steps[0].output")]
    assert report(text('"0.1234567890123456789" + string(0.30000000000000004)')).errors == []
