import json

import pytest

from tests.language.helpers import codes
from workflows.language.problems import Invalid
from workflows.language.schemas import Schema

NUMBER = {"type": "number"}


def refusal(action):
    with pytest.raises(Invalid) as raised:
        action()
    return raised.value


def test_defaults_are_filled_in_before_the_check():
    schema = Schema({"required": ["a"], "properties": {"a": {"default": 1}, "b": {"default": 2}, "c": {"default": 3}}})
    assert schema.accept({"b": 0, "c": None}) == {"a": 1, "b": 0, "c": None}


def test_defaults_are_found_in_lists_references_and_optional_objects():
    line = {"$ref": "#/$defs/line"}
    schema = Schema(
        {
            "$defs": {"line": {"properties": {"count": {"default": 1}}}},
            "properties": {"lines": {"items": line}, "gift": {"anyOf": [line, {"type": "null"}]}, "absent": line},
            "allOf": [{"properties": {"extra": line | {"default": {}}}}],
        }
    )
    one = {"count": 1}
    assert schema.accept({"lines": [{}], "gift": {}}) == {"lines": [one], "gift": one, "extra": one}


def test_no_alternative_lends_its_defaults_to_another():
    schema = Schema({"anyOf": [{"properties": {"a": {"default": 1}}}, {"properties": {"b": {"default": 2}}}]})
    assert schema.accept({}) == {}


def test_neither_the_given_value_nor_the_default_is_changed():
    schema, given = Schema({"properties": {"tags": {"default": []}}}), {}
    schema.accept(given)["tags"].append("x")
    assert (given, schema.accept({})) == ({}, {"tags": []})


def test_a_recursive_default_is_filled_in_once():
    assert Schema({"properties": {"next": {"$ref": "#", "default": {}}}}).accept({}) == {"next": {}}


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"x": NUMBER}},
        {"properties": {"x": {"type": ["number", "null"]}}},
        {"properties": {"x": {"anyOf": [NUMBER, {"type": "string"}]}}},
        {"properties": {"x": {"$ref": "#/$defs/a~1b"}}, "$defs": {"a/b": NUMBER}},
        {"additionalProperties": NUMBER},
        {"patternProperties": {"^x": NUMBER}, "additionalProperties": {"type": "integer"}},
        {"oneOf": [{"properties": {"x": NUMBER}}, {"required": ["y"]}]},
        {"if": {"required": ["x"]}, "then": {"properties": {"x": NUMBER}}},
    ],
)
def test_a_number_is_always_a_double(schema):
    assert json.dumps(Schema(schema).accept({"x": 5})) == '{"x": 5.0}'


def test_numbers_are_typed_in_defaults_and_lists():
    pair = {"prefixItems": [{"type": "integer"}], "items": NUMBER}
    schema = Schema({"properties": {"pair": pair, "rate": NUMBER | {"default": 2}}})
    assert json.dumps(schema.accept({"pair": [1.0, 1]})) == '{"pair": [1, 1.0], "rate": 2.0}'


def test_an_integer_stays_exact():
    value = {"policy": 1234567890123456789, "untyped": 1234567890123456789}
    assert repr(Schema({"properties": {"policy": {"type": "integer"}}}).accept(value)) == repr(value)


def test_every_misfit_is_named_by_its_path():
    properties = {"lines": {"items": NUMBER}, "day": {"format": "date"}}
    schema = Schema({"required": ["id"], "properties": properties})
    problems = refusal(lambda: schema.accept({"lines": [1, True], "day": "2030-02-30"}, ("input",))).problems
    assert sorted(codes(problems)) == [("format", "input.day"), ("required", "input.id"), ("type", "input.lines[1]")]


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "strng"}, "Did you mean `string`"),
        ({"required": True}, 'not of type "array"'),
        ({"$ref": "#/nowhere"}, "does not exist"),
        ({"pattern": "(?=a)"}, "cannot look around"),
    ],
)
def test_a_bad_schema_is_refused(schema, cause):
    assert cause in str(refusal(lambda: Schema(schema)))


def test_a_reference_to_another_document_is_not_followed(tmp_path):
    (other := tmp_path / "other.json").write_text('{"type": "string"}')
    assert "not a valid JSON Schema" in str(refusal(lambda: Schema({"$ref": other.as_uri()})))


@pytest.mark.parametrize(("length", "width"), [(1_000, 1), (30, 2)])
def test_references_cannot_stand_for_a_huge_schema(length, width):
    chain = {str(link): {"allOf": [{"$ref": f"#/$defs/{link + 1}"} for _ in range(width)]} for link in range(length)}
    assert "written out" in str(refusal(lambda: Schema({"$ref": "#/$defs/0", "$defs": chain | {str(length): {}}})))
