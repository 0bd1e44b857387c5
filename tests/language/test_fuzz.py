"""Seeded mutations of valid definitions. `validate` never raises, and what it accepts is stable."""

import copy
import json
import random
from pathlib import Path

import pytest

from config.demo.examples import DEFINITIONS
from tests.language.helpers import CATALOG
from workflows.language import data
from workflows.language.reading import read
from workflows.language.release import canonical, graph_hash
from workflows.steps import parser
from workflows.steps.parser import validate

TEXTS = [path.read_text(encoding="utf-8") for path in (Path(__file__).with_name("every_field.yaml"), *DEFINITIONS)]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 1.0, 1.5, 2**63, 1e308, float("nan")),
    *("", " ", "a", "\0", "\ud800", "é" * 300, "${", "${ }", "${ 1 }", "$${", "${ state.?a }", "${ [input] }", "#"),
    *("fork", "join", "end", "task", "call", "1s", "1 business day", "2030-01-01T00:00:00Z"),
    *([], [None], [[]], [{}], ["a", 1], {}, {"": None}, {"to": None}, {"[key]": 1}, {"$ref": "#"}, {"type": []}),
    *(json.loads("[" * depth + "]" * depth) for depth in (58, 61, 70)),
]
ODD_TEXT = [*"\t\r\n\0\ufeff\x85\xa0\ud800😀{}[]:,#&*!|>'\"%@`?-\\ ", "${", "<<: ", "---\n", ": ", "- ", "? ", "\n  "]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mutate_data(text, chance):
    document = read(text).data
    for _ in range(chance.choice([1, 1, 2, 5])):
        places = list(slots(document))
        (container, key), (other, other_key) = chance.choice(places), chance.choice(places)
        change = chance.choice(["odd", "odd", "delete", "borrow", "add"])
        if change == "delete":
            del container[key]
        elif change == "add" and isinstance(container, dict):
            container[str(other_key)] = copy.deepcopy(other[other_key])
        else:
            container[key] = copy.deepcopy(chance.choice(ODD_VALUES) if change == "odd" else other[other_key])
    return json.dumps(document)


def mutate_text(text, chance):
    for _ in range(chance.choice([1, 1, 3])):
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(ODD_TEXT) + text[at + chance.choice([0, 1, 20]) :]
    return text


def is_accepted(text):
    report = validate(text, CATALOG)
    problems = [problem.as_json() for problem in report.errors + report.warnings]
    data.check(problems)
    assert all(problem["line"] >= 1 and problem["column"] >= 1 and problem["message"] for problem in problems)
    assert (report.document is None) == bool(report.errors)
    if report.document is not None:
        written = json.dumps(report.document)
        assert (
            json.dumps(canonical(parser.graph(report.document).definition, report.document["format"] == 2)) == written
        )
        assert graph_hash(validate(written, CATALOG).accepted()) == graph_hash(report.document)
    return report.document is not None


@pytest.mark.parametrize("mutate", [mutate_data, mutate_text])
@pytest.mark.parametrize("seed", range(3))
def test_a_mutated_definition_is_refused_or_stable(mutate, seed):
    chance = random.Random(seed)
    verdicts = {is_accepted(mutate(chance.choice([TEXTS[0], *TEXTS]), chance)) for _ in range(100)}
    assert verdicts == {True, False}
