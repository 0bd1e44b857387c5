"""Ending a run, and undoing its work: first what is in flight is heard from, then the entries run, latest first.

A call in doubt may be the latest thing to undo, so the entries wait until an operator has said whether it happened.
"""

from uuid import UUID

from workflows.engine import doubts, effects, keys, loose_ends, outcomes, records, withdrawal
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Branch, Closing, Stage, Undo
from workflows.language.data import Json

_REASONS = {"completed": "the run completed", "failed": "the run failed", "cancelled": "the run was cancelled"}


def begin(m: Machine, how: Closing) -> None:
    m.snapshot.closing, m.snapshot.start_at = how, None
    withdrawal.withdraw_branches(m, None, _REASONS[how.status])


def terminate(m: Machine) -> None:
    for execution in list(m.live()):
        if execution.undo:
            if not outcomes.is_stopped(execution):  # otherwise its entry stays failed
                records.save_undo(m, execution, "completed" if execution.ending == "completed" else "skipped")
            withdrawal.withdraw(m, execution, "terminated")
    withdrawal.withdraw_branches(m, None, "terminated")
    for token, stray in list(m.snapshot.strays.items()):
        if stray.wait.reason == "child":
            del m.snapshot.strays[token]
            m.emit(effects.StopChild(token, terminate=True))
    _finish(m, Closing("terminated"))


def settle(m: Machine) -> bool:
    """Runs when no execution can move. Tells whether that has changed."""
    snapshot, how = m.snapshot, m.snapshot.closing
    if any(execution.undo for execution in m.live()):
        return False
    if snapshot.to_undo:
        _start_ordered_undo(m)
        return True
    if how:
        if how.status != "completed" and (snapshot.strays or doubts.hold_undoing(snapshot)):
            return False
        if how.status == "completed" or not _start_next_undo(m):
            _finish(m, how)
        return not snapshot.ended
    waiter = next((execution for execution in m.live() if execution.wait and execution.wait.reason == "undo"), None)
    if waiter is None or any(stray.wait.reason == "call" for stray in snapshot.strays.values()):
        return False
    if doubts.hold_undoing(snapshot):
        return False
    if m.step(waiter).kind == "commit":
        _skip_undos(m)
    if not _start_next_undo(m):
        outcomes.succeed(m, waiter)
    return True


def _start_next_undo(m: Machine) -> bool:
    entry = m.ask(effects.ReadNextUndo()) if m.snapshot.owes else None
    m.snapshot.owes = entry is not None
    if entry:
        step_run, key = UUID(entry["entry"]), keys.derived(UUID(entry["key"]), "undo")
        _start_undo(m, entry["compensation_step"], step_run, key, entry["input"], entry["result"])
        loose_ends.resolve_undone(m, step_run)
    return m.snapshot.owes


def _start_ordered_undo(m: Machine) -> None:
    """It goes ahead of the entries, and also in a run that goes on, or has ended."""
    effect = m.snapshot.to_undo[0]
    step_run = m.ask(effects.ReadStepRun(effect.step_run))
    m.snapshot.to_undo = m.snapshot.to_undo[1:]
    if step := doubts.undo_step(m, effect):
        key = keys.derived(effect.key, f"undo {keys.digest(effect.result)}" if effect.second else "undo")
        _start_undo(m, step, None if effect.second else effect.step_run, key, step_run["input"], effect.result)


def _start_undo(m: Machine, step: str, entry: UUID | None, key: UUID, input: Json, result: Json) -> None:
    execution = m.spawn(step, Stage.ENTER, Branch())
    execution.undo, execution.key = Undo(entry, {"input": input, "result": result}), key
    records.save_undo(m, execution, "running")


def _skip_undos(m: Machine) -> None:
    if m.snapshot.owes:
        m.snapshot.owes = False
        m.emit(effects.SkipUndos())


def _finish(m: Machine, how: Closing) -> None:
    _skip_undos(m)
    snapshot = m.snapshot
    snapshot.ended, snapshot.closing, snapshot.start_at, snapshot.yielded = how.status, None, None, False
    data = {"error": how.error and how.error.as_json(), "continued_by": how.continued_by and str(how.continued_by)}
    m.note(f"run.{how.status}", None, **{name: value for name, value in data.items() if value})
    m.emit(effects.RunEnded(how))
