"""The `assign` step. It has no work of its own, and exists for its `set`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workflows.engine import outcomes
from workflows.engine.behaviour import StepKind
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution
from workflows.language.classes import steps as blocks
from workflows.language.data import Json


class Assign(StepKind):
    """Sets state."""

    kind: Literal["assign"]

    def start(self, machine: Machine, execution: Execution) -> None:
        outcomes.succeed(machine, execution)


@dataclass(frozen=True, eq=False)
class SetBlock(blocks.Step):
    """Sets state."""

    KIND = "assign"
    set: Mapping[str, Json] = field()
