import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.language.helpers import evaluate
from workflows.language.expressions import ExpressionError

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("1 + 2.5", 3.5),
        ("2.5 - 1", 1.5),
        ("2 * 2.0", 4.0),
        ("5.5 % 2", 1.5),
        ("7 / 2", 3.5),
        ("div(-7, 2)", -3),
        ("7 / 2.0", 3.5),
        ("[1 < 1.5, 2.0 >= 2, 1 == 1.0, 1 in [1.0]]", [True] * 4),
        ("'a,b'.split(',').join('+').upperAscii()", "A+B"),
        ("[[3], [1, 3]].flatten().distinct().sort()", [1, 3]),
        ("math.greatest(1, 2.5)", 2.5),
        ("cel.bind(x, 2, x * x)", 4),
        ("now - timestamp('2030-01-04T09:58:29.5Z')", "90.5s"),
        ("now.getHours('Asia/Tokyo')", 19),
    ],
)
def test_cel_with_its_extensions_and_mixed_numbers(source, expected):
    assert repr(evaluate(source)) == repr(expected)


@pytest.mark.parametrize("value", ["Infinity Ltd", "NaN", 1234567890123456789, -(2**63), 1e22, 5.0, "é😀", [], {}])
def test_data_passes_through_unchanged(value):
    for source in ("input.x", "[input.x].map(x, x)[0]", "merge({}, input).x", "coalesce(null, input.x)"):
        assert repr(evaluate(source, x=value)) == repr(value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("input.missing", 'there is no key "missing"'),
        ("input.none.a", "has no keys"),
        ("input.text + 1", r"the types do not fit: \+\(string, int64\)"),
        ("1 / 0", "divide by zero"),
        ("1.0 / 0.0", "divide by zero"),
        ("9223372036854775807 + 1", "overflow"),
        ("18446744073709551615u", "64 bits"),
        (r"'a\u0000b'", "NUL"),
        ("type(1)", "not JSON data"),
        ("input.none.map(x, x)", "loops over null"),
        ("''.map(x, x)", "loops over text"),
        ("1 +", "does not compile"),
        ("(" * 40 + "1" + ")" * 40, "nested more than 32 deep"),
    ],
)
def test_a_failure_names_its_cause(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(source, none=None, text="a")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[has(input.a), has(input.b)]", [True, False]),
        ("[input.?a.orValue(0), input.?b.orValue(0)]", [1, 0]),
        ("input.?b.c.d.orValue('deep')", "deep"),
        ("input.?a", 1),
        ("input.?b", None),
        ("input.?b.orValue(input.?a)", 1),
        ("{'x': input.?b, ?'y': input.?b, ?'z': input.?a}", {"x": None, "z": 1}),
        ("[input.?b, ?input.?b]", [None]),
        ("[[].first(), [4].last()]", [None, 4]),
        ("coalesce(input.?b, 2)", 2),
        ("blank(input.?b)", True),
        ("{'x': optional.of(input.?a), 'y': blank(optional.of(input.?b))}", {"x": 1, "y": True}),
    ],
)
def test_a_key_that_may_be_missing_is_asked_for(source, expected):
    assert evaluate(source, a=1) == expected


@pytest.mark.parametrize("size", [0, 1, 100, 101, 9_000, 12_000])
def test_loops_give_the_same_for_a_list_of_any_length(size):
    numbers = list(range(size))
    assert evaluate("input.l.map(x, [x * input.by])", l=numbers, by=2) == [[x * 2] for x in numbers]
    assert evaluate("input.l.filter(x, x % 7 == 3)", l=numbers) == numbers[3::7]
    assert evaluate("input.l.all(x, x != input.last)", l=numbers, last=size - 1) is (size == 0)
    assert evaluate("input.l.exists(x, x == input.last)", l=numbers, last=size - 1) is (size > 0)


def test_a_long_list_keeps_the_types_of_its_items():
    assert evaluate("lists.range(2000).map(x, now + duration('1h')).filter(t, t > now).size()") == 2000
    assert evaluate("cel.bind(o, input.?b, lists.range(500).map(x, o.orValue(x)))") == list(range(500))


def test_nested_loops_go_past_the_runtimes_own_limit():
    source = "lists.range(120).map(x, lists.range(120).filter(y, y < x).size())"
    assert evaluate(source) == list(range(120))
    assert evaluate("cel.bind(t, now, lists.range(11000).all(x, t == now))") is True


def test_deeply_nested_loops_compile():
    assert evaluate("[1].map(x, " * 7 + "x" + ")" * 7) == [[[[[[[1]]]]]]]


def test_loops_cannot_visit_items_without_end(monkeypatch):
    monkeypatch.setattr("workflows.language.expressions.expression._MOST_ITEMS", 15_000)
    with pytest.raises(ExpressionError, match="its loops visit more than 15,000 items"):
        evaluate("lists.range(50).all(x, lists.range(1000).all(y, y >= 0))")


def test_a_loop_that_cannot_be_split_names_its_limit():
    with pytest.raises(ExpressionError, match="more than 10,000 items"):
        evaluate("lists.range(10001).exists_one(x, x == 1)")


def test_the_order_of_an_objects_keys_is_the_same_in_every_process():
    program = (
        "from tests.language.helpers import evaluate\n"
        "print(evaluate('[input.m.map(k, k), input.m]', m=dict.fromkeys('qwertyuiop', 0)))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program],
        cwd=ROOT,
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    keys = sorted("qwertyuiop")
    assert printed.stdout.strip() == str([keys, dict.fromkeys(keys, 0)])
