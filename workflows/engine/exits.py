"""Ending a run: at a step that ends it, or when its last branch has no next step."""

from workflows.engine import closing, records
from workflows.engine.behaviour import EndsRun
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.outcomes import Fault
from workflows.engine.snapshot import Closing, Execution
from workflows.language.data import Json
from workflows.language.problems import Invalid


def end_run(machine: Machine, execution: Execution) -> None:
    step = machine.step(execution)
    if execution.iteration and isinstance(step, EndsRun):
        step.end_run(machine, execution)
    else:  # the last branch ended after this step
        complete(machine, execution)


def complete(machine: Machine, execution: Execution, own_output: Json = None) -> None:
    """Completes the run with the step's own output, or else the workflow's, or else the state."""
    written = machine.definition.output if own_output is None else own_output
    try:
        output = machine.snapshot.state if written is None else Evaluator(machine, execution).data("output", written)
        complete_with(machine, execution, output)
    except Invalid as misfit:
        errors = [problem.as_json() for problem in misfit.problems]
        raise Fault("output_invalid", f"The output does not fit `output_schema`: {misfit}", errors=errors) from None


def complete_with(machine: Machine, execution: Execution, output: Json) -> None:
    if problems := machine.release.graph.output_schema.problems(output, ("output",)):
        raise Invalid(*problems)
    records.close(machine, execution, "completed")
    closing.begin(machine, Closing("completed", output))
