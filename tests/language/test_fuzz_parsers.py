"""Seeded random templates, durations and timestamps: each is read as it was meant, or refused with a message."""

import random
from datetime import timedelta

import pytest

from tests.language.helpers import NOW, scope
from workflows.language import data, values
from workflows.language.business_time import Calendar, add_time
from workflows.language.durations import duration_text, parse_duration, parse_timestamp
from workflows.language.expressions import ExpressionError

SIGNS = [*"${}\"'\\ \nré😀", "${", "$${", '"""', "'''", "input.a", "1", "//"]
EXPRESSIONS = {
    "input.a": "${ 1 }",
    "'}'": "}",
    '{"a": {"b": 2}}.a.b': "2",
    r"r'\}'": "\\}",
    '"""}"\n"""': '}"\n',
    r"'\'}'": "'}",
}
UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
TIME_SIGNS = [
    *"0123456789.,-+: PTWDHMSYZe\0\ud800٣²",
    *UNITS,
    " business ",
    "days",
    "hour",
    "9" * 12,
    "2030-01-31",
    "T09:00",
]
pytestmark = pytest.mark.parametrize("seed", range(2))


def noise(chance, signs, longest):
    return "".join(chance.choices(signs, k=chance.randint(0, longest)))


def test_a_template_gives_its_text_as_written_and_its_expressions_values(seed):
    chance = random.Random(seed)
    for _ in range(300):
        pieces = [
            (noise(chance, SIGNS, 5) + ".", chance.choice(list(EXPRESSIONS))) for _ in range(chance.randint(1, 3))
        ]
        template = "".join(f"{text.replace('${', '$${')}${{ {source} }}" for text, source in pieces)
        assert values.render(template, scope(a="${ 1 }")) == "".join(
            text + EXPRESSIONS[source] for text, source in pieces
        )


def test_any_text_is_rendered_or_refused(seed):
    chance, refused = random.Random(seed), 0
    for _ in range(1_000):
        try:
            data.check(values.render(noise(chance, SIGNS, 10), scope(a=1)))
        except ExpressionError as error:
            data.check(str(error))
            refused += 1
    assert 100 < refused < 900


def test_a_duration_is_the_sum_of_its_parts_however_it_is_written(seed):
    chance = random.Random(seed)
    for _ in range(500):
        counts = {unit: chance.randint(0, 999) for unit in UNITS if chance.random() < 0.5} or {"s": 1}
        length = timedelta(seconds=sum(count * UNITS[unit] for unit, count in counts.items()))
        iso = f"P{length.days}DT{length.seconds // 60}M{length.seconds % 60}.{length.microseconds:06}S"
        short = chance.choice(["", " "]).join(f"{count}{unit}" for unit, count in counts.items())
        assert {parse_duration(text) for text in (short, iso, duration_text(length))} == {length}


@pytest.mark.parametrize(
    "read", [parse_timestamp, lambda text: add_time(Calendar(), NOW, text)], ids=["timestamp", "duration"]
)
def test_a_mangled_time_is_read_or_refused(seed, read):
    chance, accepted = random.Random(seed), 0
    for _ in range(2_000):
        text = chance.choice(
            ["1h30m", "P1DT5M", "4 business hours", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-00:00", ""]
        )
        at = chance.randint(0, len(text))
        try:
            moment = read(text[:at] + noise(chance, TIME_SIGNS, 2) + text[at + chance.randint(0, 2) :])
        except ValueError as error:
            data.check(str(error))
        else:
            assert parse_timestamp(data.timestamp_text(moment)) == moment
            accepted += 1
    assert 50 < accepted < 1_500
