"""Mocked tools, and the attempts that reach them."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum
from itertools import chain, repeat
from typing import TYPE_CHECKING, Final

from msgspec import structs

from workflows import tools
from workflows.engine import effects
from workflows.engine.events import CallEnded
from workflows.engine.kinds.call import attempt_timeout
from workflows.language import model
from workflows.language.data import Json
from workflows.language.problems import did_you_mean
from workflows.testing.rows import RunRows
from workflows.testing.scripts import Script
from workflows.tools import chat

if TYPE_CHECKING:
    from workflows.testing.world import World


class _Hold(Enum):
    HOLD = "HOLD"


HOLD: Final = _Hold.HOLD
"""As a mock's outcome: the call stays in flight until the test finishes it."""


class Mocks:
    def __init__(self) -> None:
        self._outcomes: dict[tuple[str, str | None], Iterator[object]] = {}
        self.scripts: dict[str, Script] = {}  # by agent

    def set(self, tool: str, step: str | None, outcomes: Sequence[object]) -> None:
        self._outcomes[tool, step] = chain(outcomes, repeat(outcomes[-1]))

    def next_outcome(self, tool: str, step: str) -> object:
        if outcomes := self._outcomes.get((tool, step)) or self._outcomes.get((tool, None)):
            return next(outcomes)
        hint = did_you_mean(tool, {name for name, _ in self._outcomes} - {tool})
        raise LookupError(
            f"The step `{step}` calls `{tool}`, which has no mock. "
            f'Before the run gets there, call `mock("{tool}", result)` or `use_real("{tool}")`.{hint}'
        )

    def script(self, agent: str, step: str) -> Script:
        if agent not in self.scripts:
            raise LookupError(
                f"The step `{step}` asks the agent `{agent}`, which has no script. "
                f'Before the run gets there, call `script("{agent}", reply)`.'
            )
        return self.scripts[agent]


@dataclass(eq=False)
class Call:
    """One attempt at a tool, or at a model's turn."""

    step: str
    index: int | None
    tool: str
    input: Json
    attempt: int
    idempotency_key: str
    at: datetime
    _world: World = field(repr=False)
    _run: RunRows = field(repr=False)
    _effect: effects.Call = field(repr=False)
    _step: model.Call = field(repr=False)
    _agent: str | None = field(default=None, repr=False)  # for a turn
    in_flight: bool = False
    _overdue: bool = field(default=False, repr=False)

    def finish(self, outcome: object = None) -> None:
        """Ends a held call with a result, an exception or a function. Past its `attempt_timeout` that is late."""
        if not self.in_flight:
            raise LookupError(f"This call of `{self.step}` is not in flight. Only a call whose mock gave HOLD is.")
        self._end(outcome)
        self._world.run_until(self._world.now)

    def _begin(self) -> None:
        world = self._world
        if world.unbegun.pop(self._effect.id, None):  # otherwise it was recalled
            script = self._script
            outcome = (
                script.next_reply(self._effect.step_run) if script else world.mocks.next_outcome(self.tool, self.step)
            )
            self.in_flight, self.at = True, world.now
            self._run.calls.append(self)
            self._end(outcome)
            if self.in_flight:
                world.set_timer(self._effect.id, world.now + self._limit, self._time_out)

    def _end(self, outcome: object) -> None:
        escaped: list[AssertionError] = []
        held: list[bool] = []

        def function(input: Json, context: tools.Context) -> Json:
            try:
                result = _perform(outcome, input, context)
            except AssertionError as failed_check:  # the test's own, which must not pass for the tool's error
                escaped.append(failed_check)
                raise
            held.append(result is HOLD)
            if result is HOLD:
                return None
            return script.as_turn(result) if (script := self._script) else copy.deepcopy(result)

        ended = tools.attempt(self._as_tool(function), self._effect, copy.deepcopy(self.input), self._context())
        if escaped:
            raise escaped[0]
        if not any(held):
            self.in_flight = False
            self._world.timers.pop(self._effect.id, None)
            self._report(ended)

    @property
    def _script(self) -> Script | None:
        return self._world.mocks.script(self._agent, self.step) if self._agent else None

    @property
    def _limit(self) -> timedelta:
        return attempt_timeout(self._step, tools.retry_profile(tools.TOOLS.get(self.tool)))

    def _time_out(self) -> None:
        self._report(tools.timed_out(tools.TOOLS.get(self.tool), self._effect, self._limit, self._context()))
        self._overdue = True

    def _report(self, ended: CallEnded) -> None:
        ended = tools.assessed(ended, self._step, self.input, self._context(), self._repetition())
        self._world.post(self._run, structs.replace(ended, late=self._overdue))

    def _repetition(self) -> tools.Repetition:
        """The sandbox has no connectors, so it knows only of `http.request` what sending it twice would do."""
        lifetime = self._world.key_lifetimes.get(self._step.connection or "")
        if self.tool == "http.request" and isinstance(self.input, dict):
            return tools.of_http(str(self.input.get("method", "GET")), lifetime)
        return tools.Repetition(harmless=True, key_lifetime=lifetime)

    def _as_tool(self, function: tools.ToolFunction) -> tools.Tool:
        """A mock of a registered tool keeps its action class."""
        real = tools.TOOLS.get(self.tool)
        return replace(real, function=function) if real else tools.Tool(function)

    def _context(self) -> tools.Context:
        def is_cancelled() -> bool:
            execution = self._run.snapshot.executions.get(self._effect.step_run)
            return not (execution and execution.wait and execution.wait.token == self._effect.id)

        run_id, connection = str(self._run.identity.id), self._step.connection
        return tools.Context(
            self.idempotency_key, self.attempt, run_id, connection=connection, _is_cancelled=is_cancelled
        )


def _perform(outcome: object, input: Json, context: tools.Context) -> object:
    if isinstance(outcome, Exception) or (isinstance(outcome, type) and issubclass(outcome, Exception)):
        raise outcome
    return tools.with_checked_input(outcome)(input, context) if callable(outcome) else outcome


def schedule(effect: effects.Call, world: World, run: RunRows) -> None:
    step, row = run.release.graph.steps[effect.step], run.steps[effect.step_run]
    assert row._key
    given, key, agent = row.input, str(row._key), None
    if isinstance(step, model.Agent):
        messages = run.conversations[effect.step_run]
        agent = step.agent if messages[-1].kind == "turn" else None
        step, given, key = chat.plan(run.release.graph.definition, step, row._key, messages, effect.attempt)
    assert isinstance(step, model.Call)
    call = Call(step.id, row.index, step.tool, given, effect.attempt, key, world.now, world, run, effect, step, agent)
    world.unbegun[effect.id] = call
    world.queue.append(call._begin)
