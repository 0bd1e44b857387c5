"""Ending a run, and undoing its work: first what is in flight is heard from, then the entries run, latest first."""

from uuid import UUID

from workflows.engine import effects, outcomes, withdrawal
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Branch, Closing, Stage, Undo

_REASONS = {"completed": "the run completed", "failed": "the run failed", "cancelled": "the run was cancelled"}


def begin(m: Machine, how: Closing) -> None:
    m.snapshot.closing, m.snapshot.start_at = how, None
    withdrawal.withdraw_branches(m, None, _REASONS[how.status])


def terminate(m: Machine) -> None:
    for execution in list(m.live()):
        if execution.undo:
            if not outcomes.is_stopped(execution):  # otherwise its entry stays failed
                m.emit(
                    effects.SaveUndo(
                        execution.undo.entry, "completed" if execution.ending == "completed" else "skipped"
                    )
                )
            withdrawal.withdraw(m, execution, "terminated")
    withdrawal.withdraw_branches(m, None, "terminated")
    for token, stray in m.snapshot.strays.items():
        if stray.wait.reason == "child":
            m.emit(effects.StopChild(token, terminate=True))
    _finish(m, Closing("terminated"))


def settle(m: Machine) -> bool:
    """Runs when no execution can move. Tells whether that has changed."""
    snapshot, how = m.snapshot, m.snapshot.closing
    if any(execution.undo for execution in m.live()):
        return False
    if how:
        if how.status != "completed" and (snapshot.strays or _start_next_undo(m)):
            return not snapshot.strays
        _finish(m, how)
        return False
    waiter = next((execution for execution in m.live() if execution.wait and execution.wait.reason == "undo"), None)
    if waiter is None or any(stray.wait.reason == "call" for stray in snapshot.strays.values()):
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
        execution = m.spawn(entry["compensation_step"], Stage.ENTER, Branch())
        execution.undo = Undo(UUID(entry["entry"]), {"input": entry["input"], "result": entry["result"]})
        m.emit(effects.SaveUndo(execution.undo.entry, "running"))
    return m.snapshot.owes


def _skip_undos(m: Machine) -> None:
    if m.snapshot.owes:
        m.snapshot.owes = False
        m.emit(effects.SkipUndos())


def _finish(m: Machine, how: Closing) -> None:
    _skip_undos(m)
    snapshot = m.snapshot
    snapshot.ended, snapshot.closing, snapshot.start_at, snapshot.strays = how.status, None, None, {}
    data = {"error": how.error and how.error.as_json(), "continued_by": how.continued_by and str(how.continued_by)}
    m.note(f"run.{how.status}", None, **{name: value for name, value in data.items() if value})
    m.emit(effects.RunEnded(how))
