import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.language.helpers import codes
from workflows.language import data
from workflows.language.problems import Invalid, printable


def problems(action, *arguments):
    with pytest.raises(Invalid) as raised:
        action(*arguments)
    return raised.value.problems


def test_awkward_values_survive_a_round_trip():
    text = '["Infinity Ltd", 1234567890123456789, 1e22, 5.0, -9223372036854775808, "\\ud83d\\ude00"]'
    expected = ["Infinity Ltd", 1234567890123456789, 1e22, 5.0, -(2**63), "😀"]
    assert repr(data.parse(data.encode(data.parse(text)))) == repr(expected)


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ('"a\\u0000"', "NUL"),
        ('"\\ud800"', "lone surrogate"),
        ("NaN", "NaN"),
        ("-Infinity", "infinities"),
        ("1e400", "infinities"),
        ("9223372036854775808", "64 bits"),
        ("-9223372036854775809", "64 bits"),
        pytest.param("9" * 10_000, "64 bits", id="ten thousand digits"),
    ],
)
def test_what_cannot_be_stored_is_refused_with_its_path(member, cause):
    found = problems(data.parse, f'{{"a": [0, {member}]}}')
    assert codes(found) == [("unsupported_value", "a[1]")]
    assert cause in found[0].message


def test_the_refusal_of_a_key_can_itself_be_stored():
    (problem,) = problems(data.parse, '{"a\\u0000\\ud800": 1}')
    assert data.parse(data.encode(problem.as_json()))["path"] == "a\\u0000\\ud800"


def test_any_text_can_be_made_printable():
    assert printable("a\0\udc80" + "b" * 50, 5) == "a\\u0000\\udc80bb…"


@pytest.mark.parametrize("value", [{1: 2}, {"a": {3}}, [b"a"]])
def test_python_values_that_are_not_json_are_refused(value):
    assert problems(data.check, value)[0].code == "unsupported_value"


@pytest.mark.parametrize("text", ["", "{", "{'a': 1}", b'"\xff"'])
def test_malformed_json_is_refused(text):
    assert problems(data.parse, text)[0].code == "malformed"


def test_json_nests_64_deep_and_no_deeper():
    assert data.encode(data.parse("[" * 64 + "]" * 64)).count(b"[") == 64
    for depth in (65, 100_000):
        assert "64 levels (STEPWELL_MAX_JSON_DEPTH)" in problems(data.parse, "[" * depth + "]" * depth)[0].message


def test_the_size_limit_counts_bytes():
    data.check_size("a" * (4 * 2**20 - 2), "The state")
    (problem,) = problems(data.check_size, "é" * 2**21, "The state")
    assert problem.message == "The state is larger than the limit of 4,194,304 bytes (STEPWELL_MAX_DATA_BYTES)."


def test_a_whole_double_is_sent_without_its_fraction():
    sent = data.for_service({"a": [5.0, 5.5, 2.0**53 - 1, 2.0**53, True]})
    assert repr(sent) == repr({"a": [5, 5.5, 2**53 - 1, 2.0**53, True]})


@pytest.mark.parametrize(
    ("setting", "said"),
    [("7", "the limit of 7 steps (STEPWELL_MAX_STEPS)"), ("2k", "STEPWELL_MAX_STEPS must be a positive whole number")],
)
def test_a_limit_is_a_setting(setting, said):
    ran = subprocess.run(
        [sys.executable, "-c", "from workflows.language.limits import STEPS; print(STEPS)"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"STEPWELL_MAX_STEPS": setting},
        capture_output=True,
        text=True,
    )
    assert said in ran.stdout + ran.stderr
