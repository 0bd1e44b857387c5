"""What a run writes and reads grows with its work, and not with the square of it."""

import json
import os

import pytest

from tests.access.test_cases import export
from tests.support.bus import claim, work
from workflows import bus, sdk
from workflows.bus import dispatch
from workflows.db import database
from workflows.models import SnapshotPiece
from workflows.runtime import commit, pieces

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


HEAR = """
id: hear
state: {heard: []}
steps:
  - {id: wait, kind: signal, signal: go, next: take}
  - {id: take, kind: signal, signal: line, set: {heard: "${ state.heard + [result] }"},
     next: [{to: take, when: size(state.heard) < 20}, done]}
  - {id: done, kind: end}
"""
NAMED = "SELECT control -> 'long' FROM workflows_runsnapshot WHERE run_id = %(run)s"
WIDE = """
id: wide
steps:
  - {id: a, kind: call, tool: test.echo, input: "${ item }", each: {items: "${ lists.range(30) }", concurrency: 30},
     set: {all: "${ result }"}}
"""
DATED = """
id: dated
calendar: office
steps:
  - {id: a, kind: call, tool: test.tool, input: {index: "${ index }"}, set: {all: "${ result }"},
     each: {items: [a, b, c], concurrency: 1, until: "results.exists(r, date_of(r) == '2030-01-02')"}}
"""


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "_CUTS", {name: (2, number) for name, (_, number) in pieces._CUTS.items()})


@pytest.fixture
def written(monkeypatch):
    """The changes that are sent to the database, as bytes."""
    rows, write = [], commit._write
    monkeypatch.setattr(
        commit, "_write", lambda changes, **how: rows.extend(each.row for each in changes) or write(changes, **how)
    )
    return rows


def stored(api):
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
        stages.append((state["document"], state["copy"], stored(api)))
    assert stages == [(second, first, 2), (second, 40_000, 1), (None, 40_000, 0)]
    assert api.output(run) == {"first": 1, "document": None, "n": 5, "copy": 40_000}


def test_a_large_state_that_was_stored_whole_goes_on(api):
    run = api.run(CARRY, document="small")
    database.execute(
        "UPDATE workflows_runsnapshot SET state = %(state)s::json, state_digest = 'old' WHERE run_id = %(run)s",
        {"run": run, "state": '{"document": "%s", "n": 0}' % ("a" * 40_000)},
    )
    assert (api.settled(run)["state"], stored(api)) == ({"document": "a" * 40_000, "n": 5}, 1)


def new_pieces(written):
    return [len(json.loads(row).get("pieces", ())) for row in written]


def test_a_buffered_signal_writes_one_piece_and_they_are_taken_in_order(api, written, small_pieces):
    run = api.run(HEAR)
    for n in range(20):
        sdk.signal(run, "line", n, tenant=api.tenant)
    assert new_pieces(written[-15:]) == [1] * 15
    assert not any("signals" in json.loads(row)["control"] for row in written[-15:])
    assert len(api.get(f"/runs/{run}/snapshot")["signals"]) == 20
    api.signal(run, "go")
    assert (api.output(run), stored(api)) == ({"heard": list(range(20))}, 0)


def test_an_item_of_many_writes_its_own_piece_and_its_steps(api, written, small_pieces):
    run = api.run(WIDE)
    live = api.get(f"/runs/{run}/snapshot")["executions"].values()
    assert [each.get("index") for each in live] == [None, *range(30)]
    assert [step["waiting"] for step in api.get("/workflows/wide/heatmap")["steps"]] == [1]
    assert "30 at once" in api.pages().get(f"/admin/workflows/run/{run}/change/").text
    written.clear()
    calls = claim(bus.CALLS, slots=30)
    for n in range(30):
        pieces._parsed.clear()  # as in another process
        dispatch.deliver(calls[n * 7 % 30])
    assert max(new_pieces(written)) <= 2
    assert (api.output(run), stored(api)) == ({"all": list(range(30))}, 0)


def test_a_wide_fork_is_paused_resumed_and_cancelled_in_pieces(api, small_pieces):
    branches = [{"id": f"b{n}", "kind": "call", "tool": "test.nothing", "next": f"t{n}"} for n in range(12)]
    waits = [{"id": f"t{n}", "kind": "timer", "duration": "1d"} for n in range(12)]
    fork = {"id": "split", "kind": "fork", "next": [branch["id"] for branch in branches]}
    run = api.run({"id": "fork", "steps": [fork, *branches, *waits]})
    api.post(f"/runs/{run}/pause", {"reason": "a look"})
    assert len(api.get(f"/runs/{run}/snapshot")["agenda"]) == 12
    api.post(f"/runs/{run}/resume")
    assert len(api.settled(run)["waiting_on"]) == 12
    api.post(f"/runs/{run}/cancel", {"reason": "enough"})
    assert api.settled(run)["status"] == "cancelled"
    assert stored(api) == len(database.execute(NAMED, {"run": run})[0][0]["entries"])


def test_an_until_counts_earlier_results_anew_when_the_calendar_changes(api, tool):
    def answer(given, _):
        if given["index"] == 1:
            api.patch("/calendars/office", {"timezone": "Europe/Berlin"})
        return "2030-01-01T12:00:00Z" if given["index"] else "2030-01-01T23:30:00Z"

    tool(answer)
    api.post("/calendars", {"id": "office", "timezone": "UTC", "closed": ["2030-12-24", "2030-12-31"]})
    assert api.output(api.run(DATED))["all"] == ["2030-01-01T23:30:00Z", "2030-01-01T12:00:00Z", None]
