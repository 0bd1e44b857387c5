"""Finds where a run would first have gone differently on another version, and how it would then end."""

from collections.abc import Iterator
from typing import Literal
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from workflows.engine import Refused
from workflows.engine.outcomes import is_stopped
from workflows.language.data import Json
from workflows.language.problems import Invalid
from workflows.language.release import Release
from workflows.replay.original import Original, unreplayable
from workflows.replay.playback import Ticket, alike
from workflows.replay.recording import Recording
from workflows.replay.rerun import Rerun
from workflows.testing import StepRun

Kind = Literal["path", "input", "work", "output", "unrecorded", "incident", "refused"]


class Difference(Struct, frozen=True):
    kind: Kind
    step: str | None  # None: before the first step
    was: Json
    now: Json
    needs: str | None = None  # the step whose result the new path needs, and that was never recorded
    ends: str | None = None  # otherwise: how the run would end, or `incident`
    output: Json = None
    error: str | None = None


def compare(recording: Recording, release: Release) -> Difference | None:
    """How a run that has ended would first differ on this release. Raises `Refused` if it does not replay."""
    original = Original(recording).replay()
    if original.rows.ending is None:
        raise unreplayable("It does not lead to the run's end. A calendar or a function may have changed since.")
    if original.migrations and release.graph.document == original.rows.release.graph.document:
        return None  # its own version is all those that it went through, and on those it has just been replayed
    try:
        rerun = Rerun(original, release).play()
    except (Invalid, Refused) as refusal:
        return Difference("refused", None, original.started.input, None, error=str(refusal))
    first = next(_differences(original, rerun), None)
    return first and _with_ending(first, rerun)


def _differences(original: Original, rerun: Rerun) -> Iterator[Difference]:
    was, now = ([run.place(key).step for key, _ in run.timeline[:1]] for run in (original, rerun))
    if was and now and was != now:
        yield Difference("path", None, was[0], now[0])
    for theirs, ended in original.timeline:
        if ours := rerun.ours.get(Ticket(original.place(theirs), "step", 1)):
            yield from (_at_step_end if ended else _at_step_start)(original, theirs, rerun, ours)
    yield from _at_run_end(original, rerun)


def _at_step_start(original: Original, theirs: UUID, rerun: Rerun, ours: UUID) -> Iterator[Difference]:
    was, now = original.rows.steps[theirs], rerun.rows.steps[ours]
    if any(row.input is None and row.status != "skipped" for row in (was, now)):
        return  # it has no input, or did not get as far
    if original.work[theirs] != rerun.work[ours] and "skipped" not in (was.status, now.status):
        yield Difference("work", now.step, original.work[theirs], rerun.work[ours])
    if rerun.work[ours] and not alike(_given(was), _given(now)):  # a table's input is only the numbers of its rules
        yield Difference("input", now.step, was.input, now.input)


def _at_step_end(original: Original, theirs: UUID, rerun: Rerun, ours: UUID) -> Iterator[Difference]:
    was, now = original.rows.steps[theirs], rerun.rows.steps[ours]
    if ours not in rerun.next or "withdrawn" in (was.status, now.status):
        return
    if sorted(original.next[theirs]) != sorted(rerun.next[ours]):
        yield Difference("path", now.step, _ids(original.next[theirs]), _ids(rerun.next[ours]))
    if not alike(_result(was), _result(now)):
        yield Difference("output", now.step, _result(was), _result(now))


def _at_run_end(original: Original, rerun: Rerun) -> Iterator[Difference]:
    """The differences that remain when all that both runs did is the same: one stops short, or ends otherwise."""
    was, now = original.rows.ending, rerun.rows.ending
    assert was
    last = rerun.rows.steps[rerun.timeline[-1][0]].step if rerun.timeline else None
    if now is None:
        stopped = next((each for each in rerun.rows.snapshot.executions.values() if is_stopped(each)), None)
        step_run = stopped.id if stopped else _waiting_step_run(rerun)
        theirs = rerun.theirs.get(Ticket(rerun.place(step_run), "step", 1)) if step_run in rerun.rows.steps else None
        step = stopped.step if stopped else rerun.rows.steps[step_run].step if step_run else last
        led_to = _ids(original.next.get(theirs, [])) if theirs else None
        if step_run and not stopped and not theirs and rerun.rows.steps[step_run].index is not None:
            yield Difference("input", step, None, rerun.rows.steps[step_run].input)  # an item that the run did not have
        yield Difference("incident" if stopped else "unrecorded", step, led_to, None)
    elif was.status != now.status or not alike(was.output, now.output):
        yield Difference("output", last, was.output, now.output)
    elif was.error != now.error:
        yield Difference("output", last, was.error and was.error.as_json(), now.error and now.error.as_json())
    else:
        yield from _unshared_steps(original, rerun, last)


def _unshared_steps(original: Original, rerun: Rerun, last: str | None) -> Iterator[Difference]:
    """The steps that were entered, or withdrawn, in only one of two runs that end alike."""
    theirs, ours = ({run.place(key): key for key in run.rows.steps} for run in (original, rerun))
    for place in sorted(ours.keys() ^ theirs.keys(), key=str)[:1]:
        yield Difference("path", last, None if place in ours else place.step, place.step if place in ours else None)
    for place in filter(theirs.__contains__, ours):
        was, now = original.rows.steps[theirs[place]], rerun.rows.steps[ours[place]]
        if (was.status == "withdrawn") != (now.status == "withdrawn"):
            yield Difference("output", now.step, _result(was), _result(now))


def _with_ending(first: Difference, rerun: Rerun) -> Difference:
    if ending := rerun.rows.ending:
        return replace(first, ends=ending.status, output=ending.output, error=ending.error and ending.error.message)
    for execution in rerun.rows.snapshot.executions.values():
        if execution.incident and execution.incident.open:
            return replace(first, ends="incident", error=execution.incident.error.message)
    if rerun.too_long:
        error = "The new path is far longer than the recorded one, and was not followed to its end."
        return replace(first, error=error)
    waiting = _waiting_step_run(rerun)
    return replace(first, needs=waiting and rerun.rows.steps[waiting].step)


def _waiting_step_run(rerun: Rerun) -> UUID | None:
    """The step run that waits for something from outside."""
    live = rerun.rows.snapshot.executions
    waiting = (key for key, execution in live.items() if execution.wait and execution.wait.reason != "undo")
    candidates = (key for keys in (rerun.unanswered, waiting) for key in keys)
    return next((key for key in candidates if key in live and key in rerun.rows.steps), None)


def _ids(steps: list[str]) -> Json:
    """The next step's id: None at the end of a branch, and a list after a fork."""
    return steps[0] if len(steps) == 1 else steps or None


def _given(row: StepRun) -> Json:
    """The input to compare. A task's title is left out, or a new wording would hide every later difference."""
    return row.input | {"title": None} if row._kind == "task" and row.input else row.input


def _result(row: StepRun) -> Json:
    return row.output if row.status in ("completed", "skipped") else None
