"""Migrates a run in memory to another version, as `runtime.migration` does in the database."""

import copy
from collections import defaultdict

from msgspec.structs import replace

from workflows.engine import Refused, advance
from workflows.engine.events import Migrated
from workflows.engine.migration_plan import Entry, Past, Plan, ReviseTask, Transfer
from workflows.language import python_data
from workflows.language.data import JsonObject
from workflows.language.problems import Invalid
from workflows.language.release import Release
from workflows.testing.rows import Compensation, RunRows
from workflows.testing.world import World

_SHOWN = ("step", "title", "priority", "payload", "defaults", "outcomes", "due", "guest")


def transfer(run: RunRows, to: Release) -> Transfer:
    step_runs = [
        Past(key, row.step, row._kind, row.iteration, row.index, row.status, row._started_at, row._ended_at)
        for key, row in run.steps.items()
    ]
    entries = [
        Entry(key, entry.step, entry.compensation_step, entry.status) for key, entry in run.compensations.items()
    ]
    return Transfer(to.graph, to.version, to.calendar, origin=run.release.graph, step_runs=step_runs, entries=entries)


def to_latest(world: World, run: RunRows, steps: dict[str, str], state: JsonObject, confirm_overdue: bool) -> None:
    state = python_data.as_json(state, ("state",))
    old, new = run.release, world.release(run.release.graph.definition.id, None)
    run.release = transfer(run, new)
    event = Migrated(new.version, old.version, steps, copy.deepcopy(state))
    try:
        if not confirm_overdue:
            _, done = advance(run.release, run.snapshot, event, world.now)
            next(effect for effect in done if isinstance(effect, Plan)).require_nothing_overdue()
        world.apply(run, event)
    except (Refused, Invalid):
        run.release = old
        raise
    world.run_until(world.now)


def follow(plan: Plan, _: World, run: RunRows) -> None:
    for key, (step, iteration) in plan.step_runs.items():
        run.steps[key].step, run.steps[key].iteration = step, iteration
    run.item_runs = defaultdict(list)
    for row in run.steps.values():
        if row.index is not None:
            run.item_runs[row.step, row.iteration].append(row)
    for key, step in plan.incidents.items():
        if incident := run.incidents.get(key):
            incident.step, incident.error = step, incident.error | {"step": step}
    for entry in (*plan.changed_entries, *plan.added_entries):
        known = run.compensations.get(entry.step_run)
        result = known._result if known else run.steps[entry.step_run].output
        run.compensations[entry.step_run] = Compensation(entry.step, entry.compensation_step, entry.status, result)
    for key in plan.entry_order:
        run.compensations[key] = run.compensations.pop(key)


def revise_task(effect: ReviseTask, _: World, run: RunRows) -> None:
    task = run.tasks[effect.id]
    opened = task._opened = replace(task._opened, **effect.changes)
    for name in effect.changes.keys() & _SHOWN:
        setattr(task, name, effect.changes[name])
    if any(name.endswith("_roles") for name in effect.changes):
        task.roles = opened.runtime_roles or opened.task_roles or opened.workflow_roles
