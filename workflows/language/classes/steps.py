"""The blocks that are one step each. An argument means what the format's field of that name means; None omits it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, Required, TypedDict

from pydantic import BaseModel

from workflows.language.classes.blocks import Block, Branches, Identified
from workflows.language.classes.origins import Written
from workflows.language.data import Json
from workflows.language.fields import ActionClass

if TYPE_CHECKING:
    from workflows.language.classes.workflow import Workflow

Schema = type[BaseModel] | Mapping[str, Json]
Names = Sequence[str]  # or one `${ }` that gives a list


class Reference(TypedDict, total=False):
    key: str
    parts: Mapping[str, Json]


class Retry(TypedDict, total=False):
    max_attempts: int
    delay: str
    backoff: float
    max_delay: str
    attempt_timeout: str


class Escalation(TypedDict, total=False):
    after: Required[str]
    add_roles: Names
    assignee: str
    remind: bool


class Rule(TypedDict, total=False):
    when: str
    then: Required[Json]


@dataclass(frozen=True, eq=False, kw_only=True)
class Step(Identified):
    KIND: ClassVar[str]

    when: str | None = None
    set: Mapping[str, Json] | None = None
    business_reference: Reference | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Fallible(Step):
    on_failure: Branches | None = None
    failure_policy: Literal["incident", "fail", "continue"] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Timed(Fallible):
    timeout: str | None = None
    on_timeout: Branches | None = None
    undo: "Call | Task | Subworkflow | ForEach | None" = None


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskFields(Written):
    title: str | None = None
    task_type: str | None = None
    route: str | None = None
    priority: int | str | None = None
    payload: Json = None
    roles: Names | None = None
    runtime_roles: Names | None = None
    assignee: str | None = None
    form: Schema | None = None
    outcome_forms: Mapping[str, Schema] | None = None
    defaults: Mapping[str, Json] | str | None = None
    distinct_from: Sequence[str] | None = None
    exclude_starter: bool | None = None
    exclude: Names | None = None
    due: str | None = None
    escalations: Sequence[Escalation] | None = None


class Approval(TaskFields):
    """The task in which a person approves a call's exact input."""


@dataclass(frozen=True, eq=False)
class Set(Step):
    """Sets state."""

    KIND = "assign"
    set: Mapping[str, Json] = field()


@dataclass(frozen=True, eq=False)
class Decide(Step):
    """Looks `result` up in a decision table."""

    KIND = "decision"
    rules: Sequence[Rule]
    _: KW_ONLY
    hit: Literal["first", "collect"] = "first"


@dataclass(frozen=True, eq=False)
class Call(Timed):
    """Calls a tool, at least once."""

    KIND = "call"
    tool: str
    input: Json = None
    _: KW_ONLY
    connection: str | None = None
    retry: Retry | None = None
    action_class: ActionClass | None = None
    approval: Approval | None = None


@dataclass(frozen=True, eq=False)
class Agent(Timed):
    """Lets one of the class's `agents` work with its tools until it has an answer."""

    KIND = "agent"
    agent: str
    input: Json = None
    _: KW_ONLY
    output_schema: Schema | None = None
    retry: Retry | None = None
    approval: Approval | None = None
    max_tokens: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(Timed, TaskFields):
    """Waits for a person. As a mapping, `outcomes` also says what follows each one."""

    KIND = "task"
    outcomes: Sequence[str] | Mapping[str, Branches] | None = None


@dataclass(frozen=True, eq=False)
class Timer(Step):
    """Waits for a duration, or until a moment."""

    KIND = "timer"
    duration: str | None = None
    _: KW_ONLY
    until: str | None = None


@dataclass(frozen=True, eq=False)
class Signal(Timed):
    """Waits for a signal from outside."""

    KIND = "signal"
    signal: str
    _: KW_ONLY
    key: str | None = None


@dataclass(frozen=True, eq=False)
class StartsRun(Fallible):
    workflow: "type[Workflow] | str"
    input: Mapping[str, Json] | str | None = None
    _: KW_ONLY
    version: int | str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Subworkflow(StartsRun, Timed):
    """Starts a child run, and takes its output."""

    KIND = "subworkflow"
    wait: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinueWith(StartsRun):
    """Completes this run and starts the next."""

    KIND = "continue_with"
    delay: str | None = None


class Compensate(Step):
    """Undoes what the run has done so far, and goes on."""

    KIND = "compensate"


class Commit(Step):
    """A point of no return: nothing before it is undone."""

    KIND = "commit"


@dataclass(frozen=True, eq=False)
class End(Step):
    """Completes the run."""

    KIND = "end"
    output: Json = None


@dataclass(frozen=True, eq=False)
class Fail(Step):
    """Fails the run."""

    KIND = "fail"
    code: str | None = None
    message: str | None = None


@dataclass(frozen=True, eq=False)
class ForEach(Block):
    """Does a step's work once for each item. The step's `set` sees the list of results."""

    items: str | Sequence[Json]
    step: Call | Agent | Task | Subworkflow
    _: KW_ONLY
    concurrency: int | str | None = None
    until: str | None = None
