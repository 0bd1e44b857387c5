"""The `compensate` step. It waits while `engine.closing` runs the compensation entries."""

from typing import Literal

from workflows.engine import waits
from workflows.engine.behaviour import StepKind
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Wait
from workflows.language.classes import steps as blocks


class Compensate(StepKind):
    """Undoes what the run has done so far, and goes on."""

    kind: Literal["compensate"]

    def start(self, machine: Machine, execution: Execution) -> None:
        waits.begin(machine, execution, Wait("undo", machine.now))


class CompensateBlock(blocks.Step):
    """Undoes what the run has done so far, and goes on."""

    KIND = "compensate"
