"""What each effect does to the world in memory."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import UNSET

from workflows.engine import Refused, effects, events
from workflows.engine.migration import Plan, ReviseTask
from workflows.testing import calls, incidents, migration, scripts, tasks
from workflows.testing.rows import Compensation, RunRows, StepRun

if TYPE_CHECKING:
    from workflows.testing.world import World


def handle(effect: effects.Effect, world: World, run: RunRows) -> None:
    if not isinstance(effect, effects.Accepted | effects.Happened):  # the sandbox keeps no history
        _HANDLERS[type(effect)](effect, world, run)


def _save_step(effect: effects.SaveStep, world: World, run: RunRows) -> None:
    if (row := run.steps.get(effect.id)) is None:
        row = StepRun(effect.step, effect.iteration, effect.index, effect.status, effect.kind, world.now)
        run.steps[effect.id] = row
        if effect.index is not None:
            run.item_runs[effect.step, effect.iteration].append(row)
    row.status, row.error = effect.status, effect.error.as_json() if effect.error else None
    row._ended_at, row._key = world.now if effect.ended else None, effect.idempotency_key
    if effect.input is not UNSET:
        row.input = effect.input
    if effect.output is not UNSET:
        row.output = effect.output
    world.coverage._take(run.release.graph, effect.step, effect.edges)


def _save_late_result(effect: effects.SaveLateResult, _: World, run: RunRows) -> None:
    if (row := run.steps[effect.step_run]).status != "completed" and row.output is None:
        row.output = effect.output


def _save_items(effect: effects.SaveItems, _: World, run: RunRows) -> None:
    run.items[effect.step_run].update(enumerate(effect.items, effect.first))


def _set_timer(effect: effects.SetTimer, world: World, run: RunRows) -> None:
    world.set_timer(effect.alarm.id, effect.alarm.due, lambda: world.post(run, events.TimerFired(effect.alarm.id)))


def _stop_child(effect: effects.StopChild, world: World, _: RunRows) -> None:
    def stop() -> None:
        child: RunRows | None = world.runs[effect.child]
        while child:  # whichever run now carries the child's work on
            with suppress(Refused):
                world.apply(child, events.Terminate() if effect.terminate else events.Cancel())
            child = child.successor

    world.queue.append(stop)


def _register_undo(effect: effects.RegisterUndo, _: World, run: RunRows) -> None:
    entry = Compensation(effect.step, effect.compensation_step, "pending", effect.result, effect.inherited)
    run.compensations.setdefault(effect.step_run, entry)


def _save_undo(effect: effects.SaveUndo, _: World, run: RunRows) -> None:
    run.compensations[effect.entry].status = effect.status


def _skip_undos(_: effects.SkipUndos, __: World, run: RunRows) -> None:
    for entry in run.compensations.values():
        if entry.status == "pending":
            entry.status = "skipped"


def _end_run(effect: effects.RunEnded, world: World, run: RunRows) -> None:
    how = run.ending = effect.how
    if run.parent and (waiter := run.waiter) and not how.continued_by:
        error = how.error.as_json() if how.error else None
        world.post(
            run.parent,
            events.ChildEnded(
                waiter.step_run, waiter.step, waiter.child, run.identity.id, how.status, how.output, error
            ),
        )


_HANDLERS: dict[type[effects.Effect], Callable[[Any, World, RunRows], object]] = {
    effects.SaveStep: _save_step,
    effects.SaveLateResult: _save_late_result,
    effects.SaveItems: _save_items,
    effects.DropItems: lambda effect, _, run: run.items.pop(effect.step_run),
    effects.SaveIncident: incidents.save,
    effects.Continue: lambda _, world, run: world.post(run, events.Continued()),
    effects.SetTimer: _set_timer,
    effects.EndTimer: lambda effect, world, _: world.timers.pop(effect.id, None),
    effects.Call: calls.schedule,
    effects.SaveMessage: scripts.save_message,
    effects.OpenTask: tasks.open_task,
    effects.EscalateTask: tasks.escalate,
    effects.WithdrawTask: tasks.withdraw,
    effects.AwaitKey: lambda effect, world, run: world.signals.await_key(run, effect),
    effects.StopAwaitingKey: lambda effect, world, _: world.signals.waits.pop(effect.step_run),
    effects.ConsumeSignal: lambda effect, world, _: world.signals.payloads.pop(effect.id),
    effects.StopChild: _stop_child,
    effects.RegisterUndo: _register_undo,
    effects.SaveUndo: _save_undo,
    effects.SkipUndos: _skip_undos,
    Plan: migration.follow,
    ReviseTask: migration.revise_task,
    effects.RunEnded: _end_run,
}
