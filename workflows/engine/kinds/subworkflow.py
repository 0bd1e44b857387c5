"""`subworkflow`."""

from uuid import UUID

from msgspec.structs import replace

from workflows.engine import doubts, effects, keys, outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import ChildEnded
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Doubt, Execution, Failure, Wait
from workflows.language import data, fields, limits
from workflows.language.data import JsonObject
from workflows.language.model import Subworkflow
from workflows.language.problems import Invalid


def start(m: Machine, execution: Execution, step: Subworkflow) -> None:
    if late := execution.doubt:  # an operator's retry, when the child that was given up has completed after all
        outcomes.succeed(m, execution, late.result)
        return
    evaluator = Evaluator(m, execution)
    request = effects.StartRun(
        relation="child" if step.wait else "detached",
        step_run=execution.id,
        workflow=step.workflow,
        version=evaluator.optional("version", step.version, fields.to_version),
        input=evaluator.typed("input", step.input, fields.to_object),
        reference=m.snapshot.reference,
        origin=keys.derived(keys.of(execution), f"child {execution.attempts}"),  # an earlier one has undone its work
    )
    if m.snapshot.run.depth >= limits.CHILD_DEPTH.value:
        outcomes.fail(m, execution, Failure("depth_limit", f"Children are nested deeper than {limits.CHILD_DEPTH}."))
    elif child := start_run(m, execution, request):
        execution.attempts += 1
        m.note("child.started", execution, run=str(child), workflow=step.workflow)
        if step.wait:
            waits.begin(m, execution, Wait("child", m.now, child))
        else:
            outcomes.succeed(m, execution, {"run": str(child)})


def start_run(m: Machine, execution: Execution, request: effects.StartRun) -> UUID | None:
    """The new run's id. If it was refused, the step has failed."""
    answer = m.ask(request)
    records.save(m, execution, "running", input=request.input)
    if "error" in answer:
        outcomes.fail(m, execution, Failure(**answer["error"]))
        return None
    return UUID(answer["run"])


def on_ended(m: Machine, event: ChildEnded) -> None:
    if execution := waits.waiting_for(m, event.step_run, event.child):
        m.accept(event.step)
        if event.status == "completed":
            if earlier := execution.doubt:
                m.snapshot.loose_ends += (replace(earlier, second=True),)
            outcomes.succeed(m, execution, event.output)
        else:
            cause = f": {event.error['message']}" if event.error else "."
            details = {"run": str(event.run), "status": event.status, "error": event.error and _bounded(event.error)}
            outcomes.fail(
                m, execution, Failure("child_failed", f"The child run ended as {event.status}{cause}", details)
            )
    elif m.snapshot.strays.pop(event.child, None):
        m.accept(event.step)
        if event.status == "completed":  # before the cancel reached it
            _keep_late_output(m, event)


def _keep_late_output(m: Machine, event: ChildEnded) -> None:
    step, execution = m.step_that_was(event.step), m.snapshot.executions.get(event.step_run)
    news = Doubt(event.step_run, event.step, event.child, m.now, result=event.output)
    if not (step and step.compensation):
        outcomes.keep_late_result(m, event.step_run, event.step, event.output)
    elif execution and execution.ending != "completed" and not execution.doubt:
        doubts.tell(m, execution, news)
    else:
        m.snapshot.reports += (news,)


def _bounded(error: JsonObject) -> JsonObject:
    """Each parent wraps its child's error. A long chain loses its inner details, so that it stays readable data."""
    try:
        data.check(error, depth=limits.JSON_DEPTH.value // 2)
    except Invalid:
        return error | {"details": {}}
    return error
