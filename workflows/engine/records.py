"""Step runs as people see them: opened, changed and closed."""

from collections.abc import Sequence
from typing import Literal

from msgspec import UNSET

from workflows.engine import effects, keys
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, StepEnding
from workflows.language.data import Json


def open_step(m: Machine, execution: Execution) -> None:
    execution.iteration = m.snapshot.entries[execution.step] = m.snapshot.entries.get(execution.step, 0) + 1
    execution.key = execution.key or keys.of_step(m, execution)
    save(m, execution, "running")


def save(
    m: Machine,
    execution: Execution,
    status: str,
    *,
    input: Json = UNSET,
    output: Json = UNSET,
    edges: Sequence[str] | None = None,
) -> None:
    """`edges` is given, even if empty, once the step run is over."""
    if execution.iteration:
        error = execution.incident.error if execution.incident and execution.incident.open else execution.error
        m.emit(
            effects.SaveStep(
                id=execution.id,
                step=execution.step,
                kind=m.step(execution).kind,
                iteration=execution.iteration,
                index=execution.index,
                status=status,
                ended=edges is not None,
                error=error,
                edges=list(edges or ()),
                idempotency_key=execution.key,
                input=input,
                output=output,
            )
        )


def close(m: Machine, execution: Execution, ending: StepEnding, edges: Sequence[str] = (), **data: Json) -> None:
    resolve_incident(m, execution)
    if execution.each and execution.each.stored:
        m.emit(effects.DropItems(execution.id))
    if execution.iteration:
        save(m, execution, ending, edges=edges)
        error = {"error": execution.error.as_json()} if execution.error else {}
        m.note(f"step.{ending}", execution, iteration=execution.iteration, **error, **data)
    if execution.owner and (progress := m.whole(execution).each):
        progress.live -= 1
    if execution.doubt:
        m.snapshot.loose_ends += (execution.doubt,)
    m.remove(execution)


def save_message(m: Machine, execution: Execution, **fields: Json) -> None:
    """Changes the message that an agent is working on: a tool call, or else the turn, which is the last."""
    talk = execution.conversation
    assert talk
    m.emit(effects.SaveMessage(execution.id, talk.pending[0] if talk.pending else talk.size, fields))


def save_incident(m: Machine, execution: Execution, status: Literal["open", "retrying", "resolved"]) -> None:
    assert execution.incident
    step_run = execution.id if execution.iteration else None
    incident, key = execution.incident, execution.doubt.key if execution.doubt else None
    m.emit(effects.SaveIncident(incident.id, execution.step, step_run, status, incident.error, key))


def save_undo(m: Machine, execution: Execution, status: Literal["running", "completed", "failed", "skipped"]) -> None:
    """If the execution is an undo, or an item of one, this is how its entry now stands."""
    if (undo := m.whole(execution).undo) and undo.entry:
        m.emit(effects.SaveUndo(undo.entry, status))


def resolve_incident(m: Machine, execution: Execution) -> None:
    if execution.incident:
        save_incident(m, execution, "resolved")
        m.note("incident.resolved", execution, incident=str(execution.incident.id))
        execution.incident = None
