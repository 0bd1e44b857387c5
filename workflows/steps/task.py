"""The `task` step: it opens a task in the inbox, and takes what the person entered as its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from workflows.engine import outcomes, records
from workflows.engine.behaviour import StepKind
from workflows.engine.events import Event, TaskCompleted
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution
from workflows.engine.tasks import open_task
from workflows.language import fields
from workflows.language.classes import steps as blocks
from workflows.language.classes.blocks import Branches
from workflows.language.data import Json
from workflows.language.model import Repeatable, TaskFields


class Task(TaskFields, Repeatable, StepKind):
    """Waits for a person."""

    WORK = ("guest",)
    CAN_UNDO = True
    kind: Literal["task"]
    outcomes: Annotated[list[fields.LiteralName], Field(min_length=1)] = ["done"]
    """How a person can end the task."""
    guest: fields.EmailValue | None = None
    """The e-mail address of an outsider, who gets a link to answer it. With null, it is a task for members."""

    @property
    def task_guest(self) -> Json:
        return self.guest

    @property
    def task_fields(self) -> TaskFields:
        return self

    @property
    def edge_outcomes(self) -> list[str]:
        return self.outcomes

    def start(self, machine: Machine, execution: Execution) -> None:
        task = open_task(machine, execution, self, guest=self.guest)
        records.save(machine, execution, "waiting", input={"title": task.title, "payload": task.payload})

    def resume(self, machine: Machine, execution: Execution, event: Event) -> None:
        assert isinstance(event, TaskCompleted)
        outcomes.succeed(machine, execution, event.result)


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskBlock(blocks.Repeatable, blocks.TaskFields):
    """Waits for a person. As a mapping, `outcomes` also says what follows each one."""

    KIND = "task"
    outcomes: Sequence[str] | Mapping[str, Branches] | None = None
    guest: str | None = None
