"""`end`, `fail` and `continue_with`, and the end of the last branch. They act after the step's `set`."""

from contextlib import suppress

from workflows.engine import closing, effects, keys, records
from workflows.engine.evaluation import Evaluator
from workflows.engine.kinds.subworkflow import start_run
from workflows.engine.machine import Machine
from workflows.engine.outcomes import Fault
from workflows.engine.snapshot import Closing, Execution, Failure
from workflows.language import fields
from workflows.language.data import Json, as_text
from workflows.language.expressions import ExpressionError
from workflows.language.model import ContinueWith, End, Fail
from workflows.language.problems import Invalid


def leave_run(m: Machine, execution: Execution) -> None:
    step = m.step(execution) if execution.iteration else None  # None: the last branch ended after this step
    evaluator = Evaluator(m, execution)
    if isinstance(step, Fail):
        _fail(m, execution, step, evaluator)
    elif isinstance(step, ContinueWith):
        _continue_with(m, execution, step, evaluator)
    else:
        written = step.output if isinstance(step, End) and step.output is not None else m.definition.output
        try:
            complete_with(m, execution, m.snapshot.state if written is None else evaluator.data("output", written))
        except Invalid as misfit:
            errors = [problem.as_json() for problem in misfit.problems]
            raise Fault("output_invalid", f"The output does not fit `output_schema`: {misfit}", errors=errors) from None


def complete_with(m: Machine, execution: Execution, output: Json) -> None:
    if problems := m.release.graph.output_schema.problems(output, ("output",)):
        raise Invalid(*problems)
    records.close(m, execution, "completed")
    closing.begin(m, Closing("completed", output))


def _fail(m: Machine, execution: Execution, step: Fail, evaluator: Evaluator) -> None:
    code = evaluator.typed("code", step.code, fields.to_name)
    message = evaluator.optional("message", step.message, as_text) or f"The run reached `{step.id}`."
    execution.error = Failure(code, message, step=step.id)
    records.close(m, execution, "failed")
    closing.begin(m, Closing("failed", error=execution.error))


def _continue_with(m: Machine, execution: Execution, step: ContinueWith, evaluator: Evaluator) -> None:
    request = effects.StartRun(
        relation="successor",
        step_run=execution.id,
        workflow=step.workflow,
        version=evaluator.optional("version", step.version, fields.to_version),
        input=evaluator.typed("input", step.input, fields.to_object),
        reference=m.snapshot.reference,
        origin=keys.of(execution),
        start_at=evaluator.optional("delay", step.delay, evaluator.after),
        signals=m.snapshot.signals,
    )
    if successor := start_run(m, execution, request):
        m.snapshot.signals = ()
        records.close(m, execution, "completed")
        closing.begin(m, Closing("completed", _output_so_far(m, evaluator), continued_by=successor))


def _output_so_far(m: Machine, evaluator: Evaluator) -> Json:
    """A workflow that hands over to itself may have an `output` that only its last run can compute."""
    if m.definition.output is not None:
        with suppress(ExpressionError):
            return evaluator.data("output", m.definition.output)
    return m.snapshot.state
