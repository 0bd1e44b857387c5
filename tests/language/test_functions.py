import pytest

from tests.language.helpers import codes, evaluate, report_on
from workflows.language.expressions import ExpressionError, register_function
from workflows.sdk import function


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("coalesce(null, null, 3)", 3),
        ("[coalesce(0, 1), coalesce('', 1), coalesce(false, 1)]", [0, "", False]),
        ("coalesce(1, input.missing)", 1),
        ("coalesce(null, now).getFullYear()", 2030),
        ("merge({'a': {'b': 1, 'c': [1]}}, {'a': {'c': [2]}, 'd': null})", {"a": {"b": 1, "c": [2]}, "d": None}),
        ("merge({'a': {'b': 1}}, {'a': 2})", {"a": 2}),
        ("[null, '', ' \\t', [], {}].all(x, blank(x))", True),
        ("[0, false, 'a', [null]].exists(x, blank(x))", False),
        ("[first([7, 8]), first([])]", [7, None]),
        ("[sum([]), sum([1, 2]), sum([1, 2.0]), sum([0.1, 0.2, 0.3])]", [0, 3, 3.0, 0.6]),
        ("[round(2.5, 0), round(-2.5, 0), round(2.675, 2), round(1.005, 2)]", [3.0, -3.0, 2.68, 1.01]),
        ("[round(1250, -2), round(0.4), round(-0.4), round(1e22, 2)]", [1300, 0.0, 0.0, 1e22]),
        ("add_time(now, '1h30m')", "2030-01-04T11:30:00Z"),
        ("add_time('2030-01-01T00:00:00+01:00', '-1d')", "2029-12-30T23:00:00Z"),
        ("add_time(now, duration('90s'))", "2030-01-04T10:01:30Z"),
        ("add_time(now, '1 business day').getDayOfWeek()", 1),
    ],
)
def test_the_added_functions(source, expected):
    assert repr(evaluate(source)) == repr(expected)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("coalesce(input.missing, 1)", "there is no key"),
        ("merge(null, {})", "two objects, not null"),
        ("sum(['1'])", "a list of numbers"),
        ("sum([9223372036854775807, 1])", "64 bits"),
        ("round('1', 2)", "takes a number"),
        ("add_time(now, 5)", "has no unit"),
        ("add_time(now, '-1 business day')", "cannot be negative"),
        ("add_time('9999-12-31T00:00:00Z', '2d')", "outside the years"),
    ],
)
def test_an_added_function_says_what_it_takes(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(source)


def test_a_registered_function_is_known_from_then_on():
    step = "{id: a, kind: end, output: '${ gross_of(100) }'}"
    assert codes(report_on(step).errors) == [("bad_expression", "steps[0].output")]

    @function
    def gross_of(net, rate=0.25):
        return {"gross": net * (1 + rate)}

    assert report_on(step).errors == []
    assert evaluate("[gross_of(100).gross, gross_of(100, 0.5).gross]") == [125.0, 150.0]


@pytest.mark.parametrize(
    ("body", "cause"), [(lambda: 1 / 0, "division by zero"), (lambda: {1}, "not JSON"), (lambda: "a\0", "NUL")]
)
def test_a_registered_function_that_misbehaves_fails_the_expression(body, cause):
    register_function("misbehave", body)
    with pytest.raises(ExpressionError, match=rf"misbehave\(\): .*{cause}"):
        evaluate("misbehave()")


@pytest.mark.parametrize(
    ("name", "body"), [("size", lambda x: x), ("round", lambda x: x), ("a.b", lambda x: x), ("many", lambda *x: x)]
)
def test_a_function_that_could_not_be_called_is_refused(name, body):
    with pytest.raises(ValueError, match=f"`{name}`"):
        register_function(name, body)


def test_rounding_functions_take_integers_too():
    assert evaluate("[math.floor(input.n), math.ceil(input.n), math.round(2.5)]", n=2) == [2, 2, 3.0]
