"""What holds for every graph and every order of events. STEPWELL_TEST_SEEDS=5000 hunts for longer."""

import json
import os
from collections import Counter
from random import Random

import pytest
from msgspec import UNSET

from tests.engine import graphs
from tests.engine.storm import ENDED, Storm
from workflows.engine import effects, events
from workflows.language.validation import Catalog
from workflows.steps.parser import validate

SEEDS = int(os.environ.get("STEPWELL_TEST_SEEDS", "150"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_generated_graph_is_accepted_and_weathers_any_order_of_events(seed):
    random = Random(seed)
    definitions, most_entries = graphs.family(random, depth=random.choice([1, 2, 2, 3]))
    for _ in range(2):
        run = weather(random, definitions)
        assert [row for row in run.steps if row.step != "undo" and row.iteration > most_entries[row.step]] == []


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_a_mutant_that_the_validator_accepts_cannot_deadlock_or_crash(seed):
    random, accepted = Random(seed), 0
    (definition, *others), _ = graphs.family(random, depth=random.choice([1, 1, 2]))
    while accepted < 6:
        mutant = graphs.mutant(random, definition)
        if not validate(json.dumps(mutant), Catalog()).errors:
            definition, accepted = mutant, accepted + 1
            if accepted % 2 == 0:
                weather(random, [definition, *others])


def weather(random, definitions):
    storm = Storm(random, definitions)
    storm.rage()
    storm.calm()
    for run in storm.box.runs:
        assert_nothing_is_left(storm.box, run)
        assert_no_step_ran_twice(storm.box, run)
        assert_joins_waited_for_all_but_watchers(storm.box, run)
        assert_effects_were_undone_once(storm.box, run)
        assert_no_charge_is_unaccounted_for(storm, run)
    return storm.run


def assert_nothing_is_left(box, run):
    assert run.status in ENDED
    assert (run.tasks, run.waiting_on, box.timers(run), box._world.signals.waits) == ([], [], [], {})
    assert {incident.status for incident in run._rows.incidents.values()} <= {"resolved"}
    assert {entry.status for entry in run.compensations} <= {"completed", "failed", "skipped"}
    assert (run._rows.snapshot.executions, run._rows.snapshot.forks) == ({}, {})
    assert len(box.effects(run, effects.RunEnded)) == 1


def assert_no_step_ran_twice(box, run):
    assert set(Counter((row.step, row.iteration, row.index) for row in run.steps).values()) <= {1}
    finished, closed = set(), set()
    for _, _, produced in box.log[run.id]:
        for effect in produced:
            if isinstance(effect, effects.SaveStep):
                assert effect.id not in closed
                closed |= {effect.id} if effect.ended else set()
            elif isinstance(effect, effects.Call | effects.OpenTask):
                assert effect.step_run not in finished | closed
        finished |= live_successes(produced)
    assert closed == run._rows.steps.keys()


def live_successes(produced):
    saved = (effect for effect in produced if isinstance(effect, effects.SaveStep))
    return {effect.id for effect in saved if isinstance(effect.output, str | dict)}


def assert_joins_waited_for_all_but_watchers(box, run):
    graph = run._rows.release.graph
    for withdrawn in box.history(run, "step.withdrawn"):
        if withdrawn.data["because"] == "the other branches ended" and not graph.steps[withdrawn.step].is_exit:
            nesting = graph.forks.nesting[withdrawn.step]
            assert any(graph.steps[fork].next[order].background for fork, order in nesting)


def assert_effects_were_undone_once(box, run):
    """What is owed is worked out from the events alone, and not from the engine's entries."""
    steps, done, owed, ended = run._rows.release.graph.steps, {}, set(), False
    for event, _, produced in box.log[run.id]:
        if (result := success(event, run)) and steps[run._rows.steps[event.step_run].step].compensation:
            if not ended and event.step_run not in done:
                done[event.step_run] = result
                owed.add(event.step_run)
            elif run.status in ("failed", "cancelled") and not getattr(event, "late", False):
                assert event.step_run in done, "the run ended without waiting for work in flight"
        for effect in produced:
            ended |= isinstance(effect, effects.RunEnded)
            if isinstance(effect, effects.SaveStep) and effect.kind == "commit" and effect.output is not UNSET:
                owed.clear()
    undone = [row.input for row in run.steps if row.step == "undo" and row.input]
    assert all(undone.count(result) <= 1 for result in done.values())
    heard = [e.result if isinstance(e, events.ItHappened) else success(e, run) for e, _, _ in box.log[run.id]]
    assert all(result in heard for result in undone)
    if run.status in ("failed", "cancelled"):
        assert [done[step_run] for step_run in owed if done[step_run] not in undone] == []


def assert_no_charge_is_unaccounted_for(storm, run):
    """By the service's own books. What it did is a step's result, or an undo was entered for it."""
    steps, undone = run._rows.release.graph.steps, [row.input for row in run.steps if row.step == "undo"]
    is_final = run.status not in ("failed", "cancelled") or any(row._kind == "commit" for row in run.steps)
    finished = {key for key, row in run._rows.steps.items() if row.status == "completed"}
    used = [entry._result for key, entry in run._rows.compensations.items() if key in finished and is_final]
    for call in run.calls:
        if call.idempotency_key in storm.acted and steps[call.step].compensation and run.status != "terminated":
            assert call.idempotency_key in undone + used
            assert undone.count(call.idempotency_key) <= 1


def success(event, run):
    if isinstance(event, events.TaskCompleted):
        return run._rows.tasks[event.task].approves is None and event.result
    if isinstance(event, events.ChildEnded):
        return event.output
    return isinstance(event, events.CallEnded) and event.result
