"""An operator's answers to an incident: retry, skip, give up, or say whether a call in doubt happened."""

from msgspec import UNSET
from msgspec.structs import replace

from workflows.engine import doubts, each, effects, failures, loose_ends, outcomes, records, withdrawal
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import GiveUp, ItDidNotHappen, ItHappened, Repair, Retry, Skip
from workflows.engine.kinds import agent, exits
from workflows.engine.machine import Machine, Refused
from workflows.engine.operator_actions import require_open
from workflows.engine.snapshot import Doubt, Execution, Incident, Stage
from workflows.language import data, values
from workflows.language.data import Json
from workflows.language.expressions import ExpressionError, compile_expression
from workflows.language.model import End
from workflows.language.problems import Invalid, Problem


def retry(m: Machine, event: Retry) -> None:
    execution, incident = _stopped_by(m, event)
    if execution.doubt and (expiry := doubts.expiry(execution.doubt, m.now)):
        raise Refused("key_expired", expiry)
    if event.state:
        m.snapshot.state = m.snapshot.state | event.state
        data.check_size(m.snapshot.state, "With these changes, the state", ("state",))
    if incident.error.code == "loop_limit" and execution.stage is Stage.ENTER:
        m.snapshot.grants[execution.step] = m.snapshot.entries[execution.step]
    _resume(m, execution, incident)


def _resume(m: Machine, execution: Execution, incident: Incident) -> None:
    execution.incident = replace(incident, open=False)
    execution.failures = execution.losses = 0
    if execution.stage in (Stage.WORK, Stage.EXIT):
        execution.error = None
    records.save_incident(m, execution, "retrying")
    records.save(m, execution, "running")
    _go_on(m, execution, execution.stage)


def skip(m: Machine, event: Skip) -> None:
    """Goes on with the operator's result. Without one, the step's `set` is left out, as for any skipped step."""
    halted = _halted_by(m, event)
    if event.result is not UNSET and halted and halted.doubt and doubts.undo_step(m, halted.doubt):
        it_happened(m, ItHappened(event.incident, event.result))  # a result says so, and the undo must know
        return
    execution, _ = _stopped_by(m, event)
    if event.result is not UNSET and not execution.conversation:
        execution.doubt = None
    given, stage, step = event.result is not UNSET, execution.stage, m.step(execution)
    if stage is Stage.EXIT and given and (isinstance(step, End) or not execution.iteration):
        exits.complete_with(m, execution, event.result)
        return
    if stage is Stage.EXIT and not execution.iteration:
        raise Refused("result_required", "The run's output failed. To skip it, give the output as `result`.")
    if stage is Stage.ENTER:
        records.open_step(m, execution)
    withdrawal.withdraw_items(m, execution, "the step was skipped")
    records.resolve_incident(m, execution)
    if stage not in (Stage.SET, Stage.REFERENCE, Stage.ROUTE):  # in those, the work itself had finished
        execution.ending = "skipped"
    if given:
        execution.result = event.result
    records.save(m, execution, "running", output=execution.result)
    needs_set = execution.owner or (given and stage not in (Stage.REFERENCE, Stage.ROUTE, Stage.EXIT))
    _go_on(m, execution, Stage.SET if needs_set else Stage.ROUTE)


def give_up(m: Machine, event: GiveUp) -> None:
    execution, incident = _stopped_by(m, event)
    if m.whole(execution).undo:
        failures.fail_step(m, execution, incident.error)  # its entry stays failed, and the next one runs
    else:
        failures.fail_run(m, execution, incident.error)


def it_happened(m: Machine, event: ItHappened) -> None:
    """A step that waits for this goes on with the result. The effect of one that is over is undone, or kept."""
    doubt = _require_doubt(m, event)
    result = doubt.result if event.result is UNSET else event.result
    if not event.keep and (undo := doubts.undo_step(m, doubt)):
        _require_fit_to_undo(m, undo, result)
    if doubt.incident:
        m.accept(doubt.step)
        _settle_loose_end(m, doubt, result, keep=event.keep)
        return
    execution, incident = _stopped_by(m, event)
    if execution.conversation:
        agent.keep_result(m, execution, result)
        _resume(m, execution, incident)
    else:
        outcomes.succeed(m, execution, result)
        records.resolve_incident(m, execution)
        _go_on(m, execution, Stage.SET)
    if event.keep and doubts.undo_step(m, doubt):
        m.emit(effects.SaveUndo(execution.id, "skipped"))


def _settle_loose_end(m: Machine, end: Doubt, result: Json, *, keep: bool) -> None:
    loose_ends.remove(m, end)
    effect = replace(end, error=None, result=result)
    if loose_ends.register_undo(m, effect):
        m.emit(effects.SaveLateResult(end.step_run, result))
        m.emit(effects.SaveUndo(end.step_run, "skipped" if keep else "pending"))
    if not keep:
        m.snapshot.to_undo += (effect,)


def _require_fit_to_undo(m: Machine, undo: str, result: Json) -> None:
    """An undo that cannot read its `original.result` would halt, and no retry could mend that."""
    step, scope = m.release.graph.steps[undo], Evaluator(m, original={"result": result}).scope
    texts = values.templates([getattr(step, field, None) for field in ("input", "title", "payload")], ())
    for source in (source for _, text in texts for source in values.split(text)[1::2]) if step.when is None else ():
        expression = compile_expression(source)
        if {(read.variable, read.key) for read in expression.reads} == {("original", "result")}:
            try:
                expression.evaluate(scope)
            except ExpressionError as error:
                message = f"Give the result as the call would have, because `{undo}` needs it. {error}"
                raise Invalid(Problem("invalid", message, ("result",))) from None


def it_did_not_happen(m: Machine, event: ItDidNotHappen) -> None:
    """A step that waits for this has simply failed, and its incident stays open."""
    doubt = _require_doubt(m, event)
    if doubt.error is None:
        raise Refused("not_in_doubt", "The service has reported that the call succeeded.")
    if doubt.incident:
        m.accept(doubt.step)
        loose_ends.remove(m, doubt)
        return
    execution, incident = _stopped_by(m, event)
    execution.doubt = None
    message = f"An operator has found that the call had no effect. {doubt.error.message}"
    code = "no_effect" if incident.error.code == "outcome_unknown" else incident.error.code
    execution.incident = replace(incident, error=replace(incident.error, code=code, message=message))
    records.save(m, execution, "incident")
    records.save_incident(m, execution, "open")


def _doubt_of(m: Machine, event: Repair) -> Doubt | None:
    halted = _halted_by(m, event)
    return halted.doubt if halted else next((e for e in m.snapshot.loose_ends if e.incident == event.incident), None)


def _require_doubt(m: Machine, event: Repair) -> Doubt:
    if doubt := _doubt_of(m, event):
        return doubt
    _stopped_by(m, event)
    raise Refused("not_in_doubt", "No call of this incident is in doubt. Retry, skip or fail it.")


def _halted_by(m: Machine, event: Repair) -> Execution | None:
    return next((e for e in m.live() if e.incident and e.incident.id == event.incident and e.incident.open), None)


def _stopped_by(m: Machine, event: Repair) -> tuple[Execution, Incident]:
    if (execution := _halted_by(m, event)) and execution.incident:
        m.accept(execution.step)
        return execution, execution.incident
    if _doubt_of(m, event):
        raise Refused("outcome_required", "The step is over. Say whether its call happened, or did not.")
    require_open(m)
    raise Refused("incident_closed", "The incident is no longer open: it has been resolved, or is being retried.")


def _go_on(m: Machine, execution: Execution, stage: Stage) -> None:
    records.save_undo(m, execution, "running")
    if execution.owner:
        each.nudge(m, m.whole(execution), Stage.FEED)  # which starts the step's timeout afresh
    m.goto(execution, stage)
