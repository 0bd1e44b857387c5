"""Effects that outlast their steps: a call that was given up while in doubt, or that succeeded afterwards.

Each is undone with the rest of the run's work, or has an incident until an operator settles it. That incident halts no
step, and stays open when the run ends.
"""

from typing import Literal
from uuid import UUID

from msgspec.structs import replace

from workflows.engine import doubts, each, effects, keys, withdrawal
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Doubt, Stage
from workflows.language.data import JsonObject
from workflows.language.model import Agent, Call


def review(m: Machine) -> None:
    """Compares the oldest report with what its step run already has to show."""
    news = m.snapshot.reports[0]
    step_run = m.ask(effects.ReadStepRun(news.step_run))
    m.snapshot.reports = m.snapshot.reports[1:]
    is_agent = isinstance(m.step_that_was(news.step), Agent)
    if news.error is None:
        m.emit(effects.SaveLateResult(news.step_run, None if is_agent else news.result))
    known = next((end for end in m.snapshot.loose_ends if end.key == news.key and not end.second), None)
    if known and known.error:
        if news.error is None:
            _update(m, known, replace(news, incident=known.incident))
    elif end := _new_in(m, news, step_run, is_agent=is_agent):
        m.snapshot.loose_ends += (end,)


def _new_in(m: Machine, news: Doubt, step_run: JsonObject, *, is_agent: bool) -> Doubt | None:
    execution = m.snapshot.executions.get(news.step_run)
    has_result = step_run["status"] == "completed" or (execution is not None and execution.ending == "completed")
    if is_agent:
        return None if has_result else news
    if str(news.key) != step_run["key"] and (has_result or execution or isinstance(m.step_that_was(news.step), Call)):
        return replace(news, second=True)  # an operator has since had another request made, or another child started
    if entry := step_run["entry"]:
        return None if news.error else doubts.second_effect(m, news, entry["result"])
    is_shown = step_run["output"] is not None and (step_run["status"] != "skipped" or not doubts.undo_step(m, news))
    return None if has_result or is_shown else news


def account(m: Machine) -> None:
    """Gives each new loose end its due, once nothing is in flight that could still settle it."""
    for end in [end for end in m.snapshot.loose_ends if end.incident is None]:
        step = m.step_that_was(end.step)
        if end.error and not (end.irreversible or (step and step.compensation)):
            remove(m, end)
        elif not (end.error and withdrawal.is_unheard(m, end.step_run)):
            _update(m, end, end)


def _update(m: Machine, old: Doubt, end: Doubt) -> None:
    is_undoing = m.snapshot.closing and m.snapshot.closing.status != "completed"
    if end.error is None and not m.snapshot.ended and register_undo(m, end) and is_undoing:
        remove(m, old)
        m.snapshot.loose_ends += (replace(end, incident=None),)  # until its undo begins: the run may yet be terminated
        return
    end = replace(end, incident=end.incident or m.named_id(f"{end.key} {end.second} {keys.digest(end.result)}"))
    others = (other for other in m.snapshot.loose_ends if other is not old and other.incident != end.incident)
    m.snapshot.loose_ends = (*others, end)
    _save(m, end, "open")


def register_undo(m: Machine, end: Doubt) -> bool:
    """A step run has one entry, which is for its first effect."""
    if end.second or not (undo := doubts.undo_step(m, end)):
        return False
    m.snapshot.owes = True
    m.emit(effects.RegisterUndo(end.step_run, m.snapshot.renamed.get(end.step, end.step), undo, end.result))
    return True


def resolve_undone(m: Machine, step_run: UUID) -> None:
    for end in m.snapshot.loose_ends:
        if end.step_run == step_run and end.error is None and not end.second:
            remove(m, end)


def remove(m: Machine, end: Doubt) -> None:
    was_crowded = len(m.snapshot.loose_ends) >= doubts.MOST_LOOSE_ENDS
    m.snapshot.loose_ends = tuple(other for other in m.snapshot.loose_ends if other is not end)
    if end.incident:
        _save(m, end, "resolved")
    for whole in [execution for execution in m.live() if execution.each] if was_crowded else ():
        each.nudge(m, whole, Stage.FEED)


def _save(m: Machine, end: Doubt, status: Literal["open", "resolved"]) -> None:
    assert end.incident
    error, about = doubts.described(end), {"incident": str(end.incident)}
    m.emit(effects.SaveIncident(end.incident, end.step, end.step_run, status, error, end.key, halts=False))
    if status == "open":
        m.emit(effects.Happened("incident.opened", end.step, about | {"error": error.as_json()}))
    else:
        m.emit(effects.Happened("incident.resolved", end.step, about))
