"""The `decision` step: a choice between edges, with or without a decision table."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Any, Literal

from workflows.engine import outcomes, records
from workflows.engine.behaviour import StepKind
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution
from workflows.language import fields
from workflows.language.classes import steps as blocks
from workflows.language.data import Json
from workflows.language.model import Part
from workflows.language.problems import Path


class Rule(Part):
    when: fields.Condition | None = None
    """Without it, the rule always matches."""
    then: Any
    """The value that the rule gives."""


class Decision(StepKind):
    """Chooses an edge, and may look a value up in a table."""

    SHAPE = "hexagon"
    kind: Literal["decision"]
    rules: list[Rule] | None = None
    """A table, whose matching rules give `result`."""
    hit: Literal["first", "collect"] = "first"
    """`result` is the first matching `then`, or the list of all that match."""

    def work_values(self) -> Iterator[tuple[Path, Json]]:
        return ((("rules", order, "then"), rule.then) for order, rule in enumerate(self.rules or []))

    def work_conditions(self) -> Iterator[tuple[Path, str | None]]:
        return ((("rules", order, "when"), rule.when) for order, rule in enumerate(self.rules or []))

    def start(self, machine: Machine, execution: Execution) -> None:
        if self.rules is None:
            outcomes.succeed(machine, execution)
            return
        evaluator = Evaluator(machine, execution)
        matching = (order for order, rule in enumerate(self.rules) if evaluator.holds(rule.when))
        matched = list(islice(matching, 1 if self.hit == "first" else None))
        results = evaluator.data("then", [self.rules[order].then for order in matched])
        records.save(machine, execution, "running", input={"matched": matched})
        machine.note("decision.made", execution, matched=matched)
        outcomes.succeed(machine, execution, results if self.hit == "collect" else next(iter(results), None))


@dataclass(frozen=True, eq=False)
class DecideBlock(blocks.Step):
    """Looks `result` up in a decision table."""

    KIND = "decision"
    rules: Sequence[blocks.Rule]
    _: KW_ONLY
    hit: Literal["first", "collect"] = "first"
