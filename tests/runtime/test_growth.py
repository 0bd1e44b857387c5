"""What a run writes and reads grows with its work, and not with the square of it."""

import os

import pytest

from tests.access.test_cases import export
from tests.support.bus import work
from workflows.db import database
from workflows.models import SnapshotPiece
from workflows.runtime import commit

CARRY = """
id: carry
state: {first: 1, document: "${ input.document }", n: 0}
steps:
  - {id: count, kind: call, tool: test.nothing, set: {n: "${ state.n + 1 }"},
     next: [{to: count, when: state.n < 5}, hear]}
  - {id: hear, kind: signal, signal: go, set: {document: "${ result.document }", copy: "${ state.document }"},
     next: again}
  - {id: again, kind: signal, signal: go, set: {copy: "${ size(state.copy) }"}, next: rest}
  - {id: rest, kind: signal, signal: go, set: {document: null}}
"""


@pytest.fixture
def written(monkeypatch):
    """The changes that are sent to the database, as bytes."""
    rows, write = [], commit._write
    monkeypatch.setattr(
        commit, "_write", lambda changes, **how: rows.extend(each.row for each in changes) or write(changes, **how)
    )
    return rows


def pieces(api):
    return SnapshotPiece.objects.of(api.tenant).count()


def test_a_large_value_is_written_once_however_many_steps_follow(api, written):
    document = {"text": os.urandom(20_000).hex(), "numbers": [1e22, 2**62]}
    run = api.run(CARRY, document=document)
    state = api.settled(run)["state"]
    assert list(state.items()) == [("first", 1), ("document", document), ("n", 5)]
    assert [len(row) > 10_000 for row in written] == [True] + [False] * 5
    assert api.get(f"/runs/{run}/snapshot")["state"] == export(api, run)[0]["runs"][0]["state"] == state


def test_a_large_value_has_its_row_for_as_long_as_the_state_has_the_value(api):
    first, second = "a" * 40_000, "b" * 40_000
    run = api.run(CARRY, document=first)
    work()
    stages = []
    for _ in range(3):
        api.signal(run, "go", document=second)
        state = api.get(f"/runs/{run}")["state"]
        stages.append((state["document"], state["copy"], pieces(api)))
    assert stages == [(second, first, 2), (second, 40_000, 1), (None, 40_000, 0)]
    assert api.output(run) == {"first": 1, "document": None, "n": 5, "copy": 40_000}


def test_a_large_state_that_was_stored_whole_goes_on(api):
    run = api.run(CARRY, document="small")
    database.execute(
        "UPDATE workflows_runsnapshot SET state = %(state)s::json, state_digest = 'old' WHERE run_id = %(run)s",
        {"run": run, "state": '{"document": "%s", "n": 0}' % ("a" * 40_000)},
    )
    assert (api.settled(run)["state"], pieces(api)) == ({"document": "a" * 40_000, "n": 5}, 1)
