"""An `until` that counts gives what it would give on all the results, without reading them."""

import json

import pytest

from tests.engine.harness import DECLINED, echo, item_statuses, sandbox
from tests.engine.test_each import finish, lines
from workflows.engine import effects, tally
from workflows.testing import HOLD, answers

ITEMS, ORDER = (5, 0, 20, 7, 30, 1), (2, 0, 1, 4, 3, 5)
COUNTING = [
    "size(results) == 4",
    "results.size() / 2 > 1.2",
    "size(results.filter(r, r > 6)) == 2",
    "size(results.map(r, r * 2).filter(r, r > 11)) * 2 >= size(results) + 1 && size(results) > 1",
    "results.exists(r, r == input.items[4])",
    "!results.all(r, r > 0)",
    "results.filter(r, r > 6).all(r, r < 25) ? false : true",
    "[3, 9].exists(n, size(results) == n)",
    "results.exists(r, [1, 2].exists(n, r == n * 15))",
    "results.exists(r, r > 99)",
    "sum(results) > 30",
    "sum(results.map(r, r * 0.01)) == 0.55",
    "type(sum(results.filter(r, r < 10).map(r, r * 1.0))) == double",
]
READING = [
    "results == [5, 0, 20]",
    "size(results) > 1 && results[1] == 0",
    "sum(results.map(r, r / 3)) >= 25 / 3",
    "sum(results.map(r, r * 1e12)) > 3e13",
    "results.exists(r, r == size(results) + 1)",
    "[0, 7].all(n, results.exists(r, r == n))",
    "size(results.distinct()) == 3",
    "results.exists_one(r, r == 0)",
    "cel.bind(results, [1], size(results) == 2)",
    "[[1]].exists(results, size(results) == 2)",
    "results.exists(r, r == 0 && now > timestamp('2000-01-01T00:00:00Z'))",
    "results.exists(r, 30 / r == 1)",
    "size(results.filter(r, 30 / r == 1)) > 0",
    "dyn(size(results))",
]


@pytest.fixture
def reads(monkeypatch):
    asked, answer = [], answers.ANSWERS[effects.ReadResults]
    monkeypatch.setitem(answers.ANSWERS, effects.ReadResults, lambda *given: asked.append(1) or answer(*given))
    return asked


def ending(until):
    _, run = lines(f"concurrency: 6, until: {json.dumps(until)}", items=ITEMS)
    for index in ORDER:
        if run.status == "running":
            finish(run, index)
    return run.state, item_statuses(run, "a"), [incident.error for incident in run.incidents]


@pytest.mark.parametrize("until", COUNTING + READING)
def test_a_tally_changes_no_outcome_and_one_that_counts_reads_the_results_once(until, reads, monkeypatch):
    tallied = ending(until)
    assert until in READING or len(reads) == 1
    monkeypatch.setattr(tally, "holds", lambda *_: None)
    assert tallied == ending(until)


def test_a_failed_item_counts_as_null_and_a_skipped_one_as_what_the_operator_gave(reads):
    _, run = lines('until: "results.exists(r, r == null)"', "failure_policy: continue")
    finish(run, 0)
    run.held("a", 1).finish(DECLINED)
    assert (run.output, len(reads)) == ({"r": [10, None, None]}, 1)
    _, run = lines('until: "results.exists(r, r == 7)"')
    run.held("a", 0).finish(DECLINED)
    run.incident().skip(result=7)
    assert run.output == {"r": [7, None, None]}


def test_earlier_results_count_anew_when_another_branch_changes_what_they_are_compared_with():
    box = sandbox("""
    - {id: split, kind: fork, set: {least: 100}, next: [a, hear]}
    - {id: a, kind: call, tool: t, input: "${ item }",
       each: {items: [10, 1, 2], until: "results.exists(r, r > state.least)"}}
    - {id: hear, kind: signal, signal: lower, set: {least: 5}}
    """)
    box.mock("t", HOLD)
    run = box.start("w")
    run.held("a", 0).finish(echo)
    run.signal("lower")
    run.held("a", 1).finish(echo)
    assert item_statuses(run, "a") == ["completed", "completed", "withdrawn"]
