"""The `task` step: it opens a task in the inbox, and takes what the person entered as its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field

from workflows.engine import attempts, outcomes, records, waits
from workflows.engine.behaviour import StepKind
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import CallEnded, Event, TaskCompleted
from workflows.engine.machine import Machine
from workflows.engine.migration_plan import Move, cannot
from workflows.engine.snapshot import Execution, Stage, Wait
from workflows.engine.tasks import open_task
from workflows.language import action_classes, escaping, fields
from workflows.language.classes import steps as blocks
from workflows.language.classes.blocks import Branches
from workflows.language.data import Json
from workflows.language.model import Lookup, Repeatable, Surroundings, TaskFields
from workflows.language.problems import Path, Problem
from workflows.steps.call import Call


class Task(TaskFields, Repeatable, StepKind):
    """Waits for a person."""

    WORK = ("guest",)
    CAN_UNDO = True
    kind: Literal["task"]
    outcomes: Annotated[list[fields.LiteralName], Field(min_length=1)] = ["done"]
    """How a person can end the task."""
    guest: fields.EmailValue | None = None
    """The e-mail address of an outsider, who gets a link to answer it. With null, it is a task for members."""
    lookup: Lookup | None = None
    """A read that is made before the task opens. The task's values and `choices` see its result as `lookup`."""

    @property
    def lookup_call(self) -> Lookup | None:
        return self.lookup

    @property
    def task_guest(self) -> Json:
        return self.guest

    @property
    def task_fields(self) -> TaskFields:
        return self

    @property
    def edge_outcomes(self) -> list[str]:
        return self.outcomes

    def work_values(self) -> Iterator[tuple[Path, Json]]:
        yield from super().work_values()
        if self.lookup:
            yield ("lookup", "input"), self.lookup.input

    def check(self, outline: Surroundings) -> Iterator[Problem]:
        yield from super().check(outline)
        if (call := self.lookup) and action_classes.of(call.tool, call.input, call.action_class) != "read":
            message = "A lookup may only read. If this one does, say `action_class: read`. If not, use a `call` step."
            yield Problem("bad_value", message, ("lookup",))

    def describe_wait(self, wait: Wait) -> str:
        return "the answer to its lookup" if wait.reason == "call" else super().describe_wait(wait)

    def as_call(self) -> Call:
        """Its lookup, as the step that a worker makes attempts of."""
        assert self.lookup
        return Call.model_validate({**dict(self.lookup), "id": self.id, "kind": "call", "action_class": "read"})

    def start(self, machine: Machine, execution: Execution) -> None:
        """Opens the task. With a lookup it begins that, and is called again with the answer in `execution.result`."""
        found = {}
        if self.lookup and execution.result is None:
            render = escaping.renderer(self.lookup.tool, machine.definition.format)
            request = Evaluator(machine, execution).data("lookup.input", self.lookup.input, render)
            records.save(machine, execution, "running", input=request)
            machine.goto(execution, Stage.ATTEMPT)
            return
        if self.lookup:
            found, execution.result = execution.result, None  # so that a retry looks again
        task = open_task(machine, execution, self, guest=self.guest, **found)
        records.save(machine, execution, "waiting", input={"title": task.title, "payload": task.payload})

    def resume(self, machine: Machine, execution: Execution, event: Event) -> None:
        if isinstance(event, TaskCompleted):
            outcomes.succeed(machine, execution, event.result)
            return
        assert isinstance(event, CallEnded)
        if event.error is None:
            waits.end(machine, execution)
            execution.result = {"lookup": event.result}
            machine.goto(execution, Stage.WORK)
        elif not attempts.try_again(machine, execution, event, self.as_call().retry):
            outcomes.fail(machine, execution, event.error)

    def migrate(self, move: Move, execution: Execution, before: Self) -> str | None:
        wait = execution.wait
        if wait and wait.reason == "task":
            changed = [new for name in TaskFields.model_fields if (new := getattr(self, name)) != getattr(before, name)]
            needs_it = self.lookup and (self.lookup != before.lookup or any("lookup" in str(each) for each in changed))
            return "What the task looks up has changed, and it is looked up afresh." if needs_it else None
        if self.lookup == before.lookup:
            return None
        if wait and wait.reason == "call":
            raise cannot(
                f"The lookup of `{before.id}` is under way, and `{self.id}` has another. Try again in a moment."
            )
        return "The task has another lookup." if wait or execution.stage is Stage.ATTEMPT else None


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskBlock(blocks.Repeatable, blocks.TaskFields):
    """Waits for a person. As a mapping, `outcomes` also says what follows each one."""

    KIND = "task"
    outcomes: Sequence[str] | Mapping[str, Branches] | None = None
    guest: str | None = None
    lookup: blocks.Lookup | None = None
