"""The input of a migration, its plan, and its state while it is in progress."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from msgspec import Struct

from workflows.engine.effects import Effect
from workflows.engine.machine import Machine, Refused
from workflows.engine.snapshot import Execution
from workflows.language.model import Step
from workflows.language.release import Graph, Release

Action = Literal["kept", "added", "dropped"]
Kind = Literal["task", "timer", "signal", "child", "call", "incident", "compensation"]


class Past(Struct, frozen=True):
    """A step run, as its row stands."""

    id: UUID
    step: str
    kind: str
    iteration: int
    index: int | None
    status: str
    started_at: datetime
    ended_at: datetime | None


class Entry(Struct, frozen=True):
    """A compensation entry."""

    step_run: UUID
    step: str
    compensation_step: str
    status: str = "pending"


@dataclass(frozen=True, kw_only=True)
class Transfer(Release):
    """The release that a run moves to, with the graph that it leaves and its own rows, oldest first."""

    origin: Graph
    step_runs: Sequence[Past] = ()
    entries: Sequence[Entry] = ()


class Item(Struct, frozen=True):
    """A line of the plan."""

    kind: Kind
    action: Action
    step: str
    index: int | None = None
    id: UUID | None = None
    purpose: str | None = None  # of a timer
    due: datetime | None = None
    note: str | None = None
    overdue: bool = False  # a timer that the new version adds, and whose time has passed


class Plan(Effect, frozen=True):
    """What a migration does to each live task, timer, call and entry, and the rows that it changes."""

    items: list[Item] = []
    notes: list[str] = []
    step_runs: dict[UUID, tuple[str, int]] = {}  # the live ones that get another step id or iteration
    incidents: dict[UUID, str] = {}  # those that get another step id
    changed_entries: list[Entry] = []
    added_entries: list[Entry] = []
    entry_order: list[UUID] = []  # if any are added: all that are pending, earliest first

    @property
    def overdue(self) -> list[str]:
        """The timers that are past as soon as the run has moved, in words."""
        return list(dict.fromkeys(f"the {item.purpose} of `{item.step}`" for item in self.items if item.overdue))

    def require_nothing_overdue(self) -> None:
        if overdue := self.overdue:
            message = f"On the new version, {' and '.join(overdue[:10])} would be overdue at once."
            raise Refused("overdue_timers", f"{message} If that is meant, migrate with `confirm_overdue`.")


class ReviseTask(Effect, frozen=True):
    """Changes an open task. `changes` are named like the fields of `OpenTask`."""

    id: UUID
    changes: dict[str, Any]


def cannot(why: str) -> Refused:
    return Refused("cannot_migrate", f"The run cannot move to this version. {why}")


def same_fields(before: Step, after: Step | None, *names: str) -> bool:
    """Whether two versions of a step agree on these fields. One that a kind lacks counts as None."""
    return all(getattr(before, name, None) == getattr(after, name, None) for name in names)


class Move:
    """One migration in progress."""

    def __init__(self, machine: Machine, mapping: Mapping[str, str]) -> None:
        assert isinstance(machine.release, Transfer)
        self.machine, self.transfer, self.mapping = machine, machine.release, mapping
        self.old, self.new = machine.release.origin, machine.release.graph
        self.rows = {row.id: row for row in machine.release.step_runs}
        self.pending = [entry for entry in machine.release.entries if entry.status == "pending"]
        self.plan = Plan()

    def to(self, step: str) -> str:
        return self.mapping.get(step, step)

    def versions(self, ran_as: str) -> tuple[Step | None, Step | None]:
        """A step in the old and in the new version, found by an id that may be older than either."""
        name = ran_as if ran_as in self.old.steps else self.machine.snapshot.renamed.get(ran_as, ran_as)
        return self.old.steps.get(name), self.new.steps.get(self.to(name))

    def at(self, moment: datetime) -> Machine:
        """A machine for evaluating as of an earlier time. Changes made to it are thrown away."""
        return Machine(self.machine.release, copy.copy(self.machine.snapshot), moment)

    def report(self, kind: Kind, action: Action, execution: Execution, id: UUID | None = None, **more: Any) -> None:
        self.plan.items.append(Item(kind, action, execution.step, execution.index, id, **more))

    def report_new_timer(self, execution: Execution, purpose: str, due: datetime, id: UUID | None = None) -> None:
        overdue = due <= self.machine.now
        note = "It is past, so the task is overdue at once." if purpose == "due" else "It is past, and fires at once."
        self.report(
            "timer", "added", execution, id, purpose=purpose, due=due, note=note if overdue else None, overdue=overdue
        )
