"""The `subworkflow` step."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from msgspec.structs import replace

from workflows.engine import children, effects, keys, outcomes, waits
from workflows.engine.behaviour import StepKind
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import ChildEnded, Event
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Failure, Wait
from workflows.language import data, fields, limits
from workflows.language.classes import steps as blocks
from workflows.language.classes.workflow import WorkflowBase
from workflows.language.data import Json, JsonObject
from workflows.language.model import Repeatable, StartsRun
from workflows.language.problems import Invalid


class Subworkflow(StartsRun, Repeatable, StepKind):
    """Starts a child run, and takes its output."""

    WORK = ("version", "input")
    CAN_UNDO = True
    kind: Literal["subworkflow"]
    wait: bool = True
    """If it is false, the step goes on at once, and the child is on its own."""

    def describe(self) -> str:
        return self.workflow

    def start(self, machine: Machine, execution: Execution) -> None:
        if late := execution.doubt:  # an operator's retry, when the child that was given up has completed after all
            outcomes.succeed(machine, execution, late.result)
            return
        evaluator = Evaluator(machine, execution)
        request = effects.StartRun(
            relation="child" if self.wait else "detached",
            step_run=execution.id,
            workflow=self.workflow,
            version=evaluator.optional("version", self.version, fields.to_version),
            input=evaluator.typed("input", self.input, fields.to_object),
            reference=machine.snapshot.reference,
            # Each retry's child gets keys of its own, because the one before has undone its work.
            origin=keys.derived(keys.of(execution), f"child {execution.attempts}"),
        )
        if machine.snapshot.run.depth >= limits.CHILD_DEPTH.value:
            failure = Failure("depth_limit", f"Children are nested deeper than {limits.CHILD_DEPTH}.")
            outcomes.fail(machine, execution, failure)
        elif child := children.start_run(machine, execution, request):
            execution.attempts += 1
            machine.note("child.started", execution, run=str(child), workflow=self.workflow)
            if self.wait:
                waits.begin(machine, execution, Wait("child", machine.now, child))
            else:
                outcomes.succeed(machine, execution, {"run": str(child)})

    def resume(self, machine: Machine, execution: Execution, event: Event) -> None:
        assert isinstance(event, ChildEnded)
        if event.status == "completed":
            if earlier := execution.doubt:
                machine.snapshot.loose_ends += (replace(earlier, second=True),)
            outcomes.succeed(machine, execution, event.output)
        else:
            cause = f": {event.error['message']}" if event.error else "."
            details = {"run": str(event.run), "status": event.status, "error": event.error and _bounded(event.error)}
            failure = Failure("child_failed", f"The child run ended as {event.status}{cause}", details)
            outcomes.fail(machine, execution, failure)


def _bounded(error: JsonObject) -> JsonObject:
    """A child's error, without its details if a long chain of parents has nested them too deeply."""
    try:
        data.check(error, depth=limits.JSON_DEPTH.value // 2)
    except Invalid:
        return error | {"details": {}}
    return error


@dataclass(frozen=True, eq=False)
class StartsRunBlock(blocks.Fallible):
    workflow: type[WorkflowBase] | str
    input: Mapping[str, Json] | str | None = None
    _: KW_ONLY
    version: int | str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class SubworkflowBlock(StartsRunBlock, blocks.Repeatable):
    """Starts a child run, and takes its output."""

    KIND = "subworkflow"
    wait: bool = True
