"""The `commit` step. It waits until no call is in doubt, and `engine.closing` then drops the entries."""

from typing import Literal

from workflows.engine import waits
from workflows.engine.behaviour import StepKind
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Wait
from workflows.language.classes import steps as blocks


class Commit(StepKind):
    """A point of no return: drops the pending compensation entries."""

    DROPS_UNDOS = True
    kind: Literal["commit"]

    def start(self, machine: Machine, execution: Execution) -> None:
        waits.begin(machine, execution, Wait("undo", machine.now))


class CommitBlock(blocks.Step):
    """A point of no return: nothing before it is undone."""

    KIND = "commit"
