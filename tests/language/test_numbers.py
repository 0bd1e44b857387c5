"""Sums come out as on paper, and a number is kept exactly or refused."""

import decimal
import json
import random
from decimal import Decimal

import pytest

from tests.language.helpers import codes, evaluate, report_on, scope
from workflows.language import data
from workflows.language.expressions import ExpressionError
from workflows.language.problems import Invalid
from workflows.language.schemas import Schema
from workflows.language.validation import Catalog
from workflows.language.values import render
from workflows.steps.parser import validate

MODES = {
    "half_up": decimal.ROUND_HALF_UP,
    "half_even": decimal.ROUND_HALF_EVEN,
    "up": decimal.ROUND_UP,
    "down": decimal.ROUND_DOWN,
}
CENT = Decimal("0.01")
TOO_LONG = ["0.1234567890123456789", "12345678901234567.89", "9007199254740993.0", "1e-400", "1e-99999999999999999999"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("round(1.5 * 0.15, 2)", 0.23),
        ("int(19.99 * 100)", 1999),
        ("int(input.price * input.count * 100)", 5997),
        ("input.tenth + input.fifth == 0.3", True),
        ("input.tenth + input.fifth <= 0.3", True),
        ("input.tenth + input.fifth in [0.3]", True),
        ("input.price * input.count", 59.97),
        ("input.count + input.count", 6),
        ("-input.price - input.tenth", -20.09),
        ("0.3 % 0.1", 0.0),
        ("-5.5 % 2", -1.5),
        ("math.floor(4.35 * 100)", 435.0),
        ("math.ceil(1.1 * 100)", 110.0),
        ("math.round(1.005 * 100)", 101.0),
        ("math.trunc(-0.29 * 100)", -29.0),
        ("math.abs(0.1 - 0.3)", 0.2),
        ("math.least(0.1 * 3, 1)", 0.3),
        ("sum([0.1, 0.2, 1e20, -1e20])", 0.3),
        ("[1.1, 2.2].map(x, x * 3)", [3.3, 6.6]),
        ("cel.bind(x, 1.1 * 1.1, x - 1.21)", 0.0),
        ("input.?missing.orValue(0.1) + 0.2", 0.3),
        ("round(1234567.89 * 0.123456789012, 2)", 152415.79),
        ("100 / 3 * 3 == 100", True),
        ("round(0.01 / 3 * 1.5, 2)", 0.01),
        ("input.third == 100 / 3", True),
        ("input.third * 3", 100.0),
        ("sum([input.third, input.third, input.third]) == 100", True),
        ("round(sum([1234567.89, 7654321.17].map(x, x * 1.083457 * 1.0825)), 2)", 10425264.22),
        ("9234567.89 * 1.083457 * 1.0825", 10830690.943243377),
        ("input.third * 1.19", 39.66666666666667),
        ("[10, 9.99, 7 / 2, 6 / 2].sort()", [3, 3.5, 9.99, 10]),
        ("[7, 4, 6].sortBy(n, n / 2)", [4, 6, 7]),
        ("['a', 'b', 'c', 'd'].slice(0, 6 / 2)[4 / 2]", "c"),
        ("[19.99].exists(x, x == input.?price) || input.?count == optional.none()", False),
        ("div(7.5, 2)", 3),
        ("9007199254740993 == 9007199254740992.0", False),
        ("input.long > input.near", True),
        ("input.long + 1", 9007199254740994),
        ("int(1.23456789012345e18)", 1234567890123450000),
        ("int('12') + int(input.price)", 31),
        ("double('19.99') * 3", 59.97),
        ("string(1234567.891)", "1234567.891"),
        ("string(0.0001 * 0.001)", "0.0000001"),
        ("'%.2f %.2f %.0f %.2f'.format([2.675, 1.005, 2.5, -0.001])", "2.68 1.01 3 0.00"),
        ("'%s, %d%% %s'.format([1234567.89, 15.0, 'of it'])", "1234567.89, 15% of it"),
        ("'%.2f %.1e'.format([input.long, 2.25])", "9007199254740993.00 2.3e+00"),
        ("'%s %s %x'.format([now, [1234567.89], b'a'])", "2030-01-04T10:00:00Z [1234567.89] 61"),
        ("split_amount(0.02, 3)", [0.01, 0.01, 0.0]),
        ("split_amount(-100, 3)", [-33.34, -33.33, -33.33]),
        ("split_amount(0.05, [0.3, 0, 0.7])", [0.02, 0.0, 0.03]),
    ],
)
def test_an_expression_gives_what_paper_does(source, expected):
    given = {"price": 19.99, "count": 3, "tenth": 0.1, "fifth": 0.2, "third": 100 / 3}
    assert repr(evaluate(source, **given, long=2**53 + 1, near=2.0**53)) == repr(expected)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("99999999.99 * 99999.99", "too many digits"),
        ("1e15 + 0.01", "too many digits"),
        ("sum([9007199254740993, 0.5])", "too many digits"),
        ("1e16 / 3", "too many digits"),
        ("1e-200 * 1e-200", "too many digits"),
        ("1e300 * 1e300", "too large"),
        ("double(9007199254740993)", "too many digits"),
        ("double('0.1234567890123456789')", "too many digits"),
        ("int(1e19 * 1)", "overflow"),
        ("1 / 0", "divide by zero"),
        ("1.5 % 0", "modulus by zero"),
        ("input.text * 1.5", "types do not fit"),
        ("input.text < 1.5 * 2", "types do not fit"),
        ("round(1.5, 0, 'nearest')", "half_even"),
        ("[1, 2][1 / 2]", "div"),
        ("split_amount(1.005, 2)", "Round it first"),
        ("split_amount(1, 0)", "at least 1"),
        ("split_amount(1, [0, 0])", "more than zero"),
        ("split_amount(1, [2, -1])", "negative"),
        ("split_amount(1, 1000000000000)", "STEPWELL_MAX_COST"),
    ],
)
def test_what_cannot_be_right_is_an_error(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(source, text="a")


def test_tax_is_right_on_each_of_the_first_ten_thousand_amounts():
    amounts = [cents * CENT for cents in range(1, 10_001)]
    taxes = evaluate("input.all.map(a, round(a * 0.15, 2))", all=[float(amount) for amount in amounts])
    expected = [(amount * Decimal("0.15")).quantize(CENT, decimal.ROUND_HALF_UP) for amount in amounts]
    assert [Decimal(repr(tax)) for tax in taxes] == expected


@pytest.mark.parametrize(("parts", "taken"), [(3, 3), (12, 6), (365, 73)])
@pytest.mark.parametrize("mode", MODES)
def test_a_stored_quotient_gives_the_cent_that_paper_does(parts, taken, mode):
    amounts = [cents * CENT for start in (-100, 10_000, 123_456_700) for cents in range(start, start + 200)]
    stored = evaluate(f"input.all.map(a, a / {parts})", all=[float(amount) for amount in amounts])
    found = evaluate(f"input.all.map(q, round(q * {taken}, 2, '{mode}'))", all=stored)
    assert [Decimal(repr(each)) for each in found] == [(a * taken / parts).quantize(CENT, MODES[mode]) for a in amounts]


def _number(rng, digits):
    return Decimal(rng.randrange(-(10**digits), 10**digits)).scaleb(-rng.randrange(5))


def _digits(number):
    return len(number.normalize().as_tuple().digits)


def _as_given(number):
    return json.loads(f"{number:f}")


def test_arithmetic_agrees_with_pythons_decimal_or_is_refused():
    rng, refused = random.Random(15), 0
    formulas = ["a + b - c", "a * b", "a * b + c", "(a - b) * c", "a % b", "-a * (b + c)", "sum([a, b, c])"]
    with decimal.localcontext(prec=100):
        for _ in range(2_000):
            values = {name: _number(rng, rng.randrange(1, 10)) or CENT for name in "abc"}
            given = {name: _as_given(value) for name, value in values.items()}
            formula, mode = rng.choice(formulas), rng.choice(list(MODES))
            exact = eval(formula, {}, values)
            source = formula.translate({ord(name): f"input.{name}" for name in "abc"})
            assert evaluate(f"{source} < input.c", **given) == (exact < values["c"])
            for written, expected in (
                (source, exact),
                (f"round({source}, 2, '{mode}')", exact.quantize(CENT, MODES[mode])),
                (f"round(input.a / input.b, 2, '{mode}')", (values["a"] / values["b"]).quantize(CENT, MODES[mode])),
            ):
                try:
                    found = evaluate(written, **given)
                    if _digits(expected) > 15 and expected.normalize().as_tuple().exponent < -4:
                        assert found == float(expected), (written, given)
                    else:
                        assert Decimal(repr(found)) == expected, (written, given)
                except ExpressionError:
                    refused += 1
                    assert _digits(expected) > 15, (written, given)
            shown = values["a"].quantize(CENT, decimal.ROUND_HALF_UP)
            assert evaluate("'%.2f'.format([input.a])", **given) == f"{shown:zf}"
    assert 0 < refused < 200


def test_shares_add_up_and_none_is_a_cent_from_its_due():
    rng = random.Random(15)
    for _ in range(300):
        amount = rng.randrange(-(10**9), 10**9) * CENT
        weights = [abs(_number(rng, 3)) for _ in range(rng.randrange(8))] + [Decimal(1)]
        found = evaluate("split_amount(input.a, input.w)", a=float(amount), w=list(map(_as_given, weights)))
        shares = [Decimal(repr(share)) for share in found]
        assert sum(shares) == amount
        assert all(abs(s - amount * w / sum(weights)) < CENT for s, w in zip(shares, weights, strict=True))


@pytest.mark.parametrize("step", ["0.01", "0.05", "0.001", "0.1", "2.5"])
def test_multiple_of_is_decimal(step):
    rng, schema = random.Random(15), Schema({"multipleOf": float(step)})
    for number in (_number(rng, rng.randrange(1, 16)) for _ in range(1_000)):
        assert (not schema.problems(float(number))) == (number % Decimal(step) == 0), number


def test_text_has_no_exponent_where_people_write_none():
    given = scope(small=1e-7, large=1e16, both={"1e-07": [-2.5e-7, 1e22]})
    assert render("${ input.small } ${ input.large } ${ input.both }", given) == (
        '0.0000001 10000000000000000 {"1e-07": [-0.00000025, 1e+22]}'
    )


@pytest.mark.parametrize("text", ["19.990", "0.30000000000000004", "1E22", "0.10000000000000000000", "-0e-999"])
def test_json_keeps_a_number_that_fits(text):
    assert Decimal(repr(data.parse(text))) == Decimal(text)


@pytest.mark.parametrize("text", TOO_LONG)
def test_a_number_with_too_many_digits_is_refused_with_its_path(text):
    with pytest.raises(Invalid, match=r"lines\[0\].price: The number has too many digits"):
        data.parse(f'{{"lines": [{{"price": {text}}}]}}')
    as_json = validate(f'{{"id": "w", "steps": [{{"id": "a", "kind": "end", "output": {text}}}]}}', Catalog())
    for report in (as_json, report_on(f"{{id: a, kind: end, output: {text}}}")):
        assert codes(report.errors) == [("syntax", "steps[0].output")]


def test_an_integer_that_no_double_holds_is_refused_where_the_schema_wants_one():
    schema = Schema({"properties": {"total": {"type": "number"}, "policy": {"type": "integer"}}})
    assert schema.accept({"total": 10**18, "policy": 2**53 + 1}) == {"total": 1e18, "policy": 2**53 + 1}
    with pytest.raises(Invalid, match="total: The number has too many digits"):
        schema.accept({"total": 2**53 + 1})
