"""The `timer` step."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import model_validator

from workflows.engine import outcomes, records, waits
from workflows.engine.behaviour import StepKind
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.migration_plan import Move
from workflows.engine.snapshot import Execution
from workflows.language import fields
from workflows.language.classes import steps as blocks
from workflows.language.data import timestamp_text


class Timer(StepKind):
    """Waits for a duration, or until a moment."""

    WORK = ("duration", "until")
    kind: Literal["timer"]
    duration: fields.DurationValue | None = None
    """Such as `90s`, `3d`, `3 months` or `2 business days`."""
    until: fields.TimestampValue | None = None
    """A timestamp with an offset, or a date."""

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.duration is None) == (self.until is None):
            raise ValueError("A timer takes either `duration` or `until`.")
        return self

    def start(self, machine: Machine, execution: Execution) -> None:
        due = self._ends_at(Evaluator(machine, execution))
        records.save(machine, execution, "running", input={"until": timestamp_text(due)})
        if due <= machine.now:
            outcomes.succeed(machine, execution)
        else:
            waits.sleep_until(machine, execution, due)

    def migrate(self, move: Move, execution: Execution, before: Self) -> str | None:
        if execution.wait and (before.duration, before.until) != (self.duration, self.until):
            due = self._ends_at(Evaluator(move.at(execution.wait.since), execution))
            waits.replace_alarms(move.machine, execution, "timer", [(due, None)])
            records.save(move.machine, execution, "waiting", input={"until": timestamp_text(due)})
        return None

    def _ends_at(self, evaluator: Evaluator) -> datetime:
        if self.until is None:
            return evaluator.typed("duration", self.duration, evaluator.after)
        return evaluator.typed("until", self.until, evaluator.scope.calendar.moment)


@dataclass(frozen=True, eq=False)
class TimerBlock(blocks.Step):
    """Waits for a duration, or until a moment."""

    KIND = "timer"
    duration: str | None = None
    _: KW_ONLY
    until: str | None = None
