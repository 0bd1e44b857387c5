import pytest

from tests.language.helpers import scope
from workflows.language.expressions import ExpressionError
from workflows.language.values import holds, render


@pytest.mark.parametrize("value", [5, 5.0, True, None, [1, "a"], {"a": {"b": 1.5}}, "text"])
@pytest.mark.parametrize("template", ["${ input.x }", "${input.x}", "  ${ input.x }\n"])
def test_a_string_that_is_one_expression_keeps_its_type(template, value):
    assert repr(render(template, scope(x=value))) == repr(value)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('a "b"', 'a "b"'),
        (5.0, "5"),
        (5.5, "5.5"),
        (1e22, "1e+22"),
        (1234567890123456789, "1234567890123456789"),
        (None, "null"),
        (True, "true"),
        (["é", 1], '["é", 1]'),
        ({"b": 1, "a": None}, '{"a": null, "b": 1}'),
    ],
)
def test_a_result_is_put_into_a_longer_text(value, text):
    assert render("<${ input.x }>", scope(x=value)) == f"<{text}>"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${ 1 }${ 2 }", "12"),
        ("$${ input.x }", "${ input.x }"),
        ("$${a} ${ 1 }", "${a} 1"),
        ("$5 {a}", "$5 {a}"),
        ('${ {"a": {"b": 1}}.a }', {"b": 1}),
        ("""${ "}" + '${' + "\\"" + '''it's}''' }""", "}${\"it's}"),
        ("at ${ now }", "at 2030-01-04T10:00:00Z"),
        ("${ [now] }", ["2030-01-04T10:00:00Z"]),
    ],
)
def test_where_an_expression_begins_and_ends(template, expected):
    assert render(template, scope()) == expected


def test_strings_are_rendered_at_any_depth_and_keys_are_not():
    assert render({"${ 1 }": [{"a": "${ 1 }"}, 2, None]}, scope()) == {"${ 1 }": [{"a": 1}, 2, None]}


def test_data_is_never_evaluated():
    rendered = render(["${ input.x }", "a ${ input.x }", "${ input.y }"], scope(x="${ 1 + 1 }", y="$${"))
    assert rendered == ["${ 1 + 1 }", "a ${ 1 + 1 }", "$${"]


@pytest.mark.parametrize(
    ("template", "cause"), [("a ${ 1", r"`\$\{` that is never closed"), ('${ "a }', "quote that is never closed")]
)
def test_an_unfinished_expression_is_an_error(template, cause):
    with pytest.raises(ExpressionError, match=cause):
        render(template, scope())


@pytest.mark.parametrize("value", [1, "true", None, []])
def test_a_condition_must_give_a_boolean(value):
    with pytest.raises(ExpressionError, match="must give a boolean"):
        holds("input.x", scope(x=value))


def test_a_missing_condition_holds():
    assert [holds(condition, scope()) for condition in (None, "1 < 2", "1 > 2")] == [True, True, False]
