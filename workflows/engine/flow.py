"""The stages that every step goes through. Each evaluates all that it needs before it changes anything."""

from workflows.engine import branches, each, effects, outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.kinds import STARTS
from workflows.engine.machine import Machine
from workflows.engine.outcomes import Fault
from workflows.engine.snapshot import Execution, Stage
from workflows.language.data import Json, JsonObject
from workflows.language.model import Edge, Repeatable, Terminal


def enter(m: Machine, execution: Execution) -> None:
    snapshot, limit = m.snapshot, m.definition.max_loop_iterations
    allowed = limit + snapshot.grants.get(execution.step, 0)
    if (entered := snapshot.entries.get(execution.step, 0)) >= allowed and not execution.undo:
        message = (
            f"The run has entered `{execution.step}` {entered:,} times, which is all that `max_loop_iterations` allows."
        )
        raise Fault("loop_limit", f"{message} A retry allows {limit:,} more.", limit=limit)
    records.open_step(m, execution)
    m.goto(execution, Stage.WORK if m.step(execution).when is None else Stage.GUARD)


def guard(m: Machine, execution: Execution) -> None:
    if Evaluator(m, execution).holds(m.step(execution).when):
        m.goto(execution, Stage.WORK)
    else:
        execution.ending = "skipped"
        m.goto(execution, Stage.ROUTE)


def work(m: Machine, execution: Execution) -> None:
    step = m.step(execution)
    if isinstance(step, Repeatable) and step.each and not execution.owner:
        each.start(m, execution, step.each)
        return
    timeout = waits.timeout_to_set(m, execution)
    STARTS.get(step.kind, _nothing)(m, execution, step)
    if timeout and execution.ending is None:
        waits.set_alarm(m, execution, "timeout", timeout)


def _nothing(m: Machine, execution: Execution, _: object) -> None:
    outcomes.succeed(m, execution)


def apply_set(m: Machine, execution: Execution) -> None:
    step = m.step(execution)
    if execution.owner:
        each.finish_item(m, execution)
        return
    if step.set:
        m.snapshot.state = Evaluator(m, execution, result=execution.result).state(step.set)
    m.goto(execution, Stage.REFERENCE if step.business_reference else Stage.ROUTE)


def apply_reference(m: Machine, execution: Execution) -> None:
    change, old = m.step(execution).business_reference, m.snapshot.reference
    assert change
    new = Evaluator(m, execution, result=execution.result).reference(change, old)
    if new.key != old.key and (holder := key_holder(m, new.key)):
        raise Fault(
            "duplicate_business_key", f"The open run {holder} already has the business key `{new.key}`.", run=holder
        )
    m.snapshot.reference = new
    m.goto(execution, Stage.ROUTE)


def key_holder(m: Machine, key: str | None) -> Json:
    """Claims the key, where keys are unique. Gives the run that already has it, if any."""
    unique = m.definition.business_reference and m.definition.business_reference.unique
    return m.ask(effects.ClaimKey(key)) if unique and key is not None else None


def route(m: Machine, execution: Execution) -> None:
    step, ending = m.step(execution), execution.ending
    assert ending
    if isinstance(step, Terminal) and ending == "completed":
        m.goto(execution, Stage.EXIT)
    elif step.next:
        _take_next(m, execution)
    else:
        records.close(m, execution, ending)
        if execution.undo:
            records.save_undo(m, execution, "completed" if ending == "completed" else "skipped")
        else:
            branches.end_branch(m, execution.branch, step.id)


def _take_next(m: Machine, execution: Execution) -> None:
    step, result = m.step(execution), execution.result
    evaluator = Evaluator(m, execution, result=result)
    outcome = result.get("outcome") if isinstance(result, dict) else None
    taken = edges_that_hold(evaluator, step.next, outcome, every=step.kind == "fork")
    if all(edge.background for _, edge in taken):
        which = "Only background edges of `next` hold." if taken else "No edge of `next` holds."
        raise Fault("no_route", f"{which} Add a last edge with no condition, or retry with other state.")
    m.snapshot.state = state_after(evaluator, taken)
    leave(m, execution, "next", taken)


def edges_that_hold(
    evaluator: Evaluator, edges: list[Edge], outcome: Json = None, *, every: bool = False
) -> list[tuple[int, Edge]]:
    taken = []
    for order, edge in enumerate(edges):
        if edge.outcome in (None, outcome) and evaluator.holds(edge.when):
            taken.append((order, edge))
            if not every:
                break
    return taken


def state_after(evaluator: Evaluator, taken: list[tuple[int, Edge]]) -> JsonObject:
    return evaluator.state({key: value for _, edge in taken for key, value in edge.set.items()})


def leave(m: Machine, execution: Execution, field: str, taken: list[tuple[int, Edge]]) -> None:
    assert execution.ending
    edges = [edge for _, edge in taken]
    records.close(
        m, execution, execution.ending, [f"{field}.{order}" for order, _ in taken], to=[edge.to for edge in edges]
    )
    if m.step(execution).kind == "fork" and field == "next":
        branches.split(m, execution, edges)
    else:
        branches.follow(m, execution.branch, edges[0])
