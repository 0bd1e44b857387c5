"""The `fork` step. `engine.branches` runs its branches, and in Python it is written as `Parallel`."""

from typing import Literal

from workflows.engine import outcomes
from workflows.engine.behaviour import StepKind
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution
from workflows.language.model import Gateway


class Fork(Gateway, StepKind):
    """Takes every edge of `next` that holds, each as a branch."""

    SHAPE = "trapezium"
    FORKS = True
    kind: Literal["fork"]

    def start(self, machine: Machine, execution: Execution) -> None:
        outcomes.succeed(machine, execution)
