import json

import pytest

from tests.language.helpers import CATALOG, codes
from workflows.language.reading import read
from workflows.steps.parser import validate

HEAD = "id: w\nsteps:\n  - id: a\n    kind: end\n"  # the next line is 5


def only_error(text):
    (error,) = validate(text, CATALOG).errors
    return error


@pytest.mark.parametrize(
    "text", ["no", "No", "on", "off", "yes", "y", "12:30", "2030-01-31", "2030-01-31T09:00:00Z", "1_000", "1,5", "a#b"]
)
def test_text_stays_text(text):
    assert read(f"{text}: {text}").data == {text: text}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("true", True), ("False", False), ("null", None), ("~", None), ("", None)],
        *[("0", 0), ("-12", -12), ("0x1F", 31), ("0o17", 15), ("1234567890123456789", 1234567890123456789)],
        *[("0.5", 0.5), ("5.0", 5.0), ("1e22", 1e22), ("Infinity", "Infinity"), ("'007'", "007"), ('"true"', "true")],
    ],
)
def test_plain_scalars_have_the_types_of_yaml_1_2(text, value):
    source = read(f"a: {text}")
    assert (repr(source.data["a"]), source.problems) == (repr(value), [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    text = HEAD + "    output: |\n      café\n      no\n\t\n    name:\tA\n"
    step = validate(text.replace("\n", newline).encode(encoding), CATALOG).accepted()["steps"][0]
    assert (step["output"], step["name"]) == ("café\nno\n", "A")
    error = only_error((text + "    nme: x").replace("\n", newline).encode(encoding))
    assert (error.line, error.column) == (10, 5)


def test_a_file_in_another_encoding_is_refused_at_its_first_odd_byte():
    error = only_error((HEAD + "    name: café\n").encode("cp1252"))
    assert (error.code, error.line, error.column) == ("syntax", 5, 14)
    assert "Save the file as UTF-8" in error.message


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("    when: ! true", 11, "as a tag"),
        ("    output: !!str 1", 13, "as a tag"),
        ("    output: &shared 1", 13, "Anchors"),
        ("    output: *shared", 13, "Aliases"),
        ("    <<: {name: a}", 5, "Merge keys"),
        ("    output: 007", 13, "leading zero"),
        ("    output: 01.5", 13, "leading zero"),
        ("    output: .inf", 13, "infinities"),
        ("    output: 9223372036854775808", 13, "64 bits"),
        ("    output: 😀 order #${ input.id }", 21, "start of a comment"),
        ("    kind: end", 5, "already on line 4"),
        ('    output: "\\0"', 13, "NUL"),
        ("    output: a\0", 14, "U+0000"),
        ("    output: a\u2028b", 14, "U+2028"),
        ("\toutput: 1", 1, "Indent with spaces"),
        ("\xa0\xa0\xa0\xa0output: 1", 1, "no-break spaces"),
        ("    name:\xa0A\n    output: 1", 10, "no-break spaces"),
        ("```", 1, "Markdown code fence"),
        ("// paid\n    output: 1", 1, "start with `#`"),
        ("---", 1, "second document"),
    ],
)
def test_what_yaml_would_misread_is_refused_with_its_place(line, column, cause):
    (error,) = [error for error in validate(HEAD + line, CATALOG).errors if error.code == "syntax"]
    assert (error.line, error.column) == (5, column)
    assert cause in error.message


@pytest.mark.parametrize(
    "field",
    [
        "output: ${ a ? b : c }",
        "output: {b: ${ x }}",
        "output: [${ x }]",
        "output: */5",
        "output: {{ x }}",
        'output: ${ {"a": 1} }',
        "output: ${ input.a\n      ? 1 : 2 }",
        "when: input.a ? true : false",
        'when: "a" in input.tags',
        "when: !has(input.a) && true",
    ],
)
def test_a_value_that_needs_quotes_gets_that_hint(field):
    error = validate(f"{HEAD}    {field}\n", CATALOG).errors[0]
    assert (error.code, error.line) == ("syntax", 5 + field.count("\n"))
    assert error.message.endswith("Put the value in quotes.")


@pytest.mark.parametrize("field", ["output: 'order #${ 1 }'", "output: 1  # was #${ 2 }", "output: |\n      #${ 1 }"])
def test_a_hash_inside_text_or_a_comment_is_fine(field):
    assert validate(f"{HEAD}    {field}\n", CATALOG).errors == []


def test_json_is_read_as_json():
    value = {"emoji": "😀", "odd": 'a\u2028\x7f/"[', "numbers": [1e22, 5.0, -0.5, 1234567890123456789], "empty": {}}
    for text in (json.dumps(value), json.dumps(value, indent="\t", ensure_ascii=False)):
        assert repr(read(text).data) == repr(value)


@pytest.mark.parametrize(
    ("step", "code", "column"),
    [
        ('{"id": "a", "kind": "assign", "next": "b"}', "unknown_step", 39),
        ('{"id": "a", "kind": "end", "id": "a"}', "syntax", 28),
        ('{"id": "a", "kind": "end", "output": NaN}', "syntax", 38),
        ('{"id": "a", "kind": "end", "output": "\\ud800"}', "syntax", 38),
        ('{"id": "a" "kind": "end"}', "syntax", 12),
    ],
)
def test_a_problem_in_json_has_its_place(step, code, column):
    error = only_error(f'{{"id": "w",\n"steps": [\n{step}]}}')
    assert (error.code, error.line, error.column) == (code, 3, column)


def test_yaml_that_begins_like_json_is_read():
    assert read('{"a": [b, c],  # a comment\n}').data == {"a": ["b", "c"]}


@pytest.mark.parametrize("opening", ['{"a":', "{a: "])
@pytest.mark.parametrize("depth", [65, 500])
def test_a_definition_nests_64_deep_at_most(opening, depth):
    assert "STEPWELL_MAX_JSON_DEPTH" in only_error(opening * depth + "1" + "}" * depth).message


@pytest.mark.parametrize("form", [str, str.encode])
def test_a_definition_has_1_mib_at_most(form):
    assert "STEPWELL_MAX_DEFINITION_BYTES" in only_error(form(f"{HEAD}    name: {'é' * 2**19}")).message


def test_a_definition_has_2000_steps_at_most():
    def chain(length):
        steps = [{"id": f"s{number}", "kind": "assign", "next": f"s{number + 1}"} for number in range(1, length)]
        return json.dumps({"id": "w", "steps": [*steps, {"id": f"s{length}", "kind": "end"}]})

    assert codes(validate(chain(2_000), CATALOG).errors) == []
    assert "2,000 steps (STEPWELL_MAX_STEPS)" in only_error(chain(2_001)).message
