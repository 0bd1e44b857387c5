"""The limits, each in a process under a cap on memory and on processor time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.language.helpers import evaluate
from workflows.language.schemas import Schema


@pytest.mark.parametrize("slow", [False, pytest.param(True, marks=pytest.mark.servers)], ids=["quick", "slow"])
def test_what_would_take_a_process_down_is_refused_with_its_cause(slow):
    from tests.language.hostile import CASES, QUICK  # its data is large

    names = [name for name in CASES if (name not in QUICK) == slow]
    command = [sys.executable, "-m", "tests.language.hostile", *names]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout
    told = {line["case"]: line["told"] for line in map(json.loads, printed.splitlines())}
    assert list(told) == names
    assert {
        name: text for name, text in told.items() if not text.startswith("Refused") or CASES[name][1] not in text
    } == {}


@pytest.mark.servers
def test_large_honest_work_is_within_the_limit():
    lines = [
        {"id": n, "sku": f"S-{n}", "tags": ["a", "b"], "note": "x" * (200_000 if n == 7 else 200)}
        for n in range(10_000)
    ]
    assert evaluate("input.l.filter(x, x.id % 2 == 1).map(x, x.sku + x.note).size()", l=lines) == 5_000
    assert evaluate("input.l.map(x, input.by[x.sku]).size()", l=lines, by={x["sku"]: 1 for x in lines}) == 10_000
    assert evaluate("lists.range(100).map(n, input.l.slice(n * 100, n * 100 + 100)).size()", l=lines) == 100
    assert evaluate("input.s" + ".replace(' ', '%20')" * 10 + ".split('\\n').size()", s="a b\n" * 20_000) == 20_001
    assert evaluate(r"input.s.matches('\\d{3}-\\d{4}')", s="a" * 4_000_000) is False
    line = {"properties": {"id": {"type": "integer"}, "sku": {"pattern": "^S-[0-9]{1,9}$"}, "n": {"default": 1}}}
    schema = Schema({"items": {"$ref": "#/$defs/line"}, "$defs": {"line": line}})
    assert schema.accept(lines)[-1]["n"] == 1
    assert [problem.path for problem in schema.problems([*lines, {"sku": "?"}])] == [(10_000, "sku")]


def test_a_recursive_schema_takes_a_tree_as_deep_as_data_may_be():
    tree = {}
    for _ in range(31):
        tree = {"children": [tree, {}]}
    node = {
        "type": "object",
        "properties": {"children": {"items": {"$ref": "#"}}, "size": {"type": "number", "default": 1}},
    }
    assert Schema(node).accept(tree)["children"][1] == {"size": 1.0}
