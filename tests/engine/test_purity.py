"""The harness checks purity on every event of every test. These show it from outside, on one busy run."""

import msgspec
import pytest

from tests.engine.harness import BUSY, sandbox, through_json, workflow
from workflows.engine import advance, events
from workflows.engine.snapshot import Snapshot

STEPS = """
- {id: split, kind: fork, next: [lines, ask, sub, hear]}
- {id: lines, kind: call, tool: t, each: {items: [1, 2.0, {b: 1, a: 2}], concurrency: 2},
   compensation: undo, next: meet}
- {id: ask, kind: task, timeout: 2d, escalations: [{after: 1h, remind: true}], next: meet}
- {id: sub, kind: subworkflow, workflow: c, next: meet}
- {id: hear, kind: signal, signal: go, next: meet}
- {id: meet, kind: join, next: last}
- {id: last, kind: task}
- {id: undo, kind: call, tool: echo, input: "${ original }"}
"""


@pytest.fixture
def recorded():
    box = sandbox(STEPS, "", workflow("- {id: nap, kind: timer, duration: 1h}", id="c"))
    box.mock("t", BUSY, "ok")
    run = box.start("w")
    run.pause()
    box.advance("2h")
    run.signal("go")
    run.resume()
    run.task("ask").complete()
    run.cancel()
    assert run.status == "cancelled"
    return run._rows.release, box.log[run.id]


def test_replaying_the_stored_events_gives_identical_effects(recorded):
    release, log = recorded
    snapshot = None
    for event, now, produced in log:
        snapshot, replayed = advance(release, snapshot, through_json(event, type(event)), now)
        assert replayed == produced
        assert through_json(snapshot, Snapshot) == snapshot


def test_advance_never_changes_a_snapshot_that_it_was_given(recorded):
    release, log = recorded
    snapshot, kept = None, []
    for event, now, _ in log:
        snapshot, _ = advance(release, snapshot, event, now)
        kept.append((snapshot, msgspec.json.encode(snapshot)))
    assert [msgspec.json.encode(snapshot) for snapshot, _ in kept] == [text for _, text in kept]


@pytest.mark.parametrize("kind", [events.TimerFired, events.TaskCompleted, events.ChildEnded])
def test_an_event_that_is_delivered_again_changes_nothing(recorded, kind):
    release, log = recorded
    snapshot, repeats = None, []
    for event, now, _ in log:
        snapshot, _ = advance(release, snapshot, event, now)
        if isinstance(event, kind):
            repeats.append(advance(release, snapshot, event, now) == (snapshot, []))
    assert set(repeats) == {True}
