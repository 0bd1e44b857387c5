"""The `continue_with` step."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from workflows.engine import children, closing, effects, keys, records
from workflows.engine.behaviour import EndsRun
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Closing, Execution
from workflows.language import fields
from workflows.language.data import Json
from workflows.language.expressions import ExpressionError
from workflows.language.model import StartsRun
from workflows.steps.subworkflow import StartsRunBlock


class ContinueWith(StartsRun, EndsRun):
    """Completes this run and starts the next."""

    WORK = ("version", "input", "delay")
    kind: Literal["continue_with"]
    delay: fields.DurationValue | None = None
    """How long the next run waits before its first step."""

    def describe(self) -> str:
        return self.workflow

    def end_run(self, machine: Machine, execution: Execution) -> None:
        evaluator = Evaluator(machine, execution)
        request = effects.StartRun(
            relation="successor",
            step_run=execution.id,
            workflow=self.workflow,
            version=evaluator.optional("version", self.version, fields.to_version),
            input=evaluator.typed("input", self.input, fields.to_object),
            reference=machine.snapshot.reference,
            origin=keys.of(execution),
            start_at=evaluator.optional("delay", self.delay, evaluator.after),
            signals=machine.snapshot.signals,
        )
        if successor := children.start_run(machine, execution, request):
            machine.snapshot.signals = ()
            records.close(machine, execution, "completed")
            closing.begin(machine, Closing("completed", _output_so_far(machine, evaluator), continued_by=successor))


def _output_so_far(machine: Machine, evaluator: Evaluator) -> Json:
    """The workflow's output, or the state if only the last run of the chain can compute that."""
    if machine.definition.output is not None:
        with suppress(ExpressionError):
            return evaluator.data("output", machine.definition.output)
    return machine.snapshot.state


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinueWithBlock(StartsRunBlock):
    """Completes this run and starts the next."""

    KIND = "continue_with"
    ENDS_RUN = True
    delay: str | None = None
