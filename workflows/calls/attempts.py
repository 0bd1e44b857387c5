"""Making a call: outside any transaction, under a lease and a deadline. Its result commits before the next begins."""

import copy
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial

from django.db import connection
from msgspec.structs import asdict, replace

from workflows import bus, telemetry, tools
from workflows.bus import dispatch
from workflows.bus.deadlines import deadlines
from workflows.bus.leases import leases
from workflows.bus.messages import LEASE
from workflows.bus.store import forget_delivery
from workflows.calls import connection_limits, conversations
from workflows.calls.isolation.pool import Pool, Unbegun
from workflows.db import clock, database
from workflows.engine import effects
from workflows.engine.events import CallEnded
from workflows.language.data import Json
from workflows.models import StepRun
from workflows.runtime import commit, releases, store
from workflows.runtime.rows import Rows
from workflows.runtime.store import StoredRun
from workflows.runtime.transition import Transition
from workflows.steps.agent import Agent
from workflows.steps.call import Call, attempt_timeout
from workflows.tools import ToolError

_MOST_IN_A_ROW = 100  # then the run queues again, so that other tenants get their turn
_PATIENCE = 300  # seconds for which a result is kept in memory while the database is away
_CANCEL_CHECK = 0.2

logger = logging.getLogger(__name__)
tool_processes: Pool | None = None  # `stepwell worker` sets it. Without it, users' tools run in the calling thread.


@dataclass
class _Attempt:
    claim: bus.Claim
    step: Call
    input: Json
    started_at: datetime
    key: str  # for idempotency
    run: StoredRun | None = None  # as it was when the attempt began, unless another step is likely to move it
    following: "_Attempt | None" = None
    _unlimited: bool = False  # its connection let it through without taking room, so there is none to give back
    _abandoned: bool = False
    _checked_at: float = field(default_factory=time.monotonic)

    @property
    def call(self) -> effects.Call:
        return effects.Call(self.claim.id, self.claim.about, self.step.id, self.claim.number)

    @cached_property
    def context(self) -> tools.Context:
        claim, connection = self.claim, self.step.connection
        run = str(claim.run_id)
        return tools.Context(self.key, claim.number, run, claim.tenant_id, connection, _is_cancelled=self._is_cancelled)

    def make(self, *, go_on: bool) -> None:
        tool = tools.TOOLS.get(self.step.tool)
        if self.claim.deliveries > 1:
            error = ToolError("outcome_unknown", "The worker stopped during the call.", transient=True, unknown=True)
            self._settle(replace(tools.failed(tool, self.call, error), lost=True), go_on=go_on)
        elif tool is None:
            message = f"This worker has no tool `{self.step.tool}`. Add its module to STEPWELL_MODULES."
            self._settle(tools.failed(None, self.call, ToolError("tool_error", message, transient=True)))
        else:
            with _unbegun(self.claim):
                entry = connection_limits.enter(self.claim, self.step.connection)
            if entry is not connection_limits.Entry.HELD_UP:
                self._unlimited = entry is connection_limits.Entry.FREE
                try:
                    self._run(tool, go_on=go_on)
                except Unbegun:
                    _patiently(self.claim, lambda: connection_limits.put_back(self.claim))

    def make_under_own_lease(self, *, go_on: bool) -> None:
        with leases.holding(self.claim):
            dispatch.guarded(self.claim, lambda _: self.make(go_on=go_on))

    def _run(self, tool: tools.Tool, *, go_on: bool) -> None:
        limit = attempt_timeout(self.step, tool.retry)
        if tool.from_user or self.step.connection is None:  # else the tool does, after it has read its connection
            connection.close()  # back to the pool, for as long as the call takes
        with (
            self._runner(tool) as attempt,
            deadlines.within(limit.total_seconds(), lambda: self._time_out(tool, limit)) as deadline,
            closing(connection),
        ):
            ended = telemetry.calling(self.claim, self.step, lambda: attempt(self.call, self.input, self.context))
        if deadline.thread is None:
            self._settle(ended, go_on=go_on)
        elif ended.error is None:
            self._settle(replace(ended, late=True))

    @contextmanager
    def _runner(self, tool: tools.Tool) -> Iterator[Callable[[effects.Call, Json, tools.Context], CallEnded]]:
        """Gives the function that runs the tool. Waiting for a process does not count towards the attempt's timeout."""
        if not (tool.from_user and tool_processes):
            yield partial(tools.attempt, tool)
            return
        with tool_processes.lend() as process:
            with _unbegun(self.claim):
                cancelled = self.context.cancelled
            if cancelled:
                raise Unbegun
            yield partial(process.attempt, self.step.tool) if process else partial(_unstarted, tool)

    def _time_out(self, tool: tools.Tool, limit: timedelta) -> None:
        self._abandoned = True
        self.context.abort()
        with closing(connection):
            dispatch.guarded(self.claim, lambda _: self._settle(tools.timed_out(tool, self.call, limit, self.context)))

    def _is_cancelled(self) -> bool:
        if not self._abandoned and time.monotonic() > self._checked_at + _CANCEL_CHECK:
            step_run = StepRun.objects.of(self.claim.tenant_id).filter(id=self.claim.about)
            if not step_run.filter(status="running").exists():
                self._abandoned = True
            self._checked_at = time.monotonic()
            if not connection.in_atomic_block:
                connection.close()
        return self._abandoned

    def _settle(self, ended: CallEnded, *, go_on: bool = False) -> None:
        try:
            _patiently(self.claim, lambda: self._commit(ended, go_on=go_on))
        except bus.Stale:  # its lease ran out, and another worker has taken over
            if ended.lost:
                raise
            dispatch.note_stale(self.claim)
            self._settle(replace(ended, late=True))

    def _commit(self, ended: CallEnded, *, go_on: bool) -> None:
        tool = tools.TOOLS.get(self.step.tool)
        repetition = tool.repetition if tool else tools.Repetition(harmless=False)
        ended = tools.assessed(ended, self.step, self.input, self.context, repetition)
        following: list[_Attempt] = []

        def add_rows(transition: Transition, rows: Rows) -> None:
            if rows.event is ended:
                following.clear()  # an earlier try may have met a conflict
                rows.attempts.append(self._row(ended) | {"late": ended.late or rows.late_result is not None})
            if go_on and not (rows.awaits_answer or following or leases.draining):
                following.extend(_claim_next(transition, rows))

        seen, self.run = store.Seen(self.run, max(clock.estimate(), self.started_at)), None
        command = commit.Command.of_wakeup(self.claim, ended, seen)
        command.before_write = add_rows
        if ended.late:  # its wakeup is gone, or is another worker's
            command.claim = None
        if ended.late or not self._unlimited:
            command.also = lambda: connection_limits.leave(self.claim, self.step.connection)
        if (transition := commit.submit(command).transition) and following:
            (self.following,) = following
            if len(transition.snapshot.executions) == 1 and not transition.snapshot.large:
                transition.run.snapshot, self.following.run = store.as_stored(transition.snapshot), transition.run

    def _row(self, ended: CallEnded) -> dict[str, Json]:
        return {
            "id": ended.call,
            "step_run": ended.step_run,
            "number": ended.attempt,
            "status": "lost" if ended.lost else "failed" if ended.error else "succeeded",
            "output": ended.result,
            "error": ended.error and replace(ended.error, step=ended.step),
            "started_at": self.started_at,
        }


def _unstarted(tool: tools.Tool, call: effects.Call, input: Json, context: tools.Context) -> CallEnded:
    message = "No process could be started for the tool. The worker's log says why."
    return tools.failed(tool, call, ToolError("tool_error", message, transient=True))


def _patiently(claim: bus.Claim, write: Callable[[], None]) -> None:
    give_up_at, pause = time.monotonic() + _PATIENCE, 0.1
    while True:
        try:
            return write()
        except database.UNAVAILABLE as error:
            if time.monotonic() > give_up_at:
                raise
            logger.warning("The result of the %s waits for the database: %s", claim, error)
            connection.close()
            time.sleep(pause := min(pause * 2, 2))


@contextmanager
def _unbegun(claim: bus.Claim) -> Iterator[None]:
    """Takes back the delivery if the block fails before anything is sent, so that it is not read as a lost worker."""
    try:
        yield
    except bus.Stale:
        raise
    except Exception:
        _patiently(claim, lambda: forget_delivery(claim))
        raise


def _claim_next(transition: Transition, rows: Rows) -> list[_Attempt]:
    """Stores the run's next call as claimed by this worker, so that each step costs one commit."""
    for wakeup in rows.wakeups.values():
        if wakeup.kind == "call" and wakeup.subject and "input" in (row := rows.steps[wakeup.subject]):
            step = transition.release.graph.steps[row["step"]]
            if isinstance(step, Call):
                leased = replace(wakeup, deliveries=1, due_at=transition.now + LEASE)
                claim = rows.wakeups[wakeup.id] = bus.Claim(**asdict(leased), token=wakeup.id)  # later ones are random
                key = str(row["idempotency_key"] or claim.about)
                return [_Attempt(claim, step, copy.deepcopy(row["input"]), transition.now, key)]
    return []


def read_together(claims: list[bus.Claim]) -> list[bus.Claim]:
    found = store.read_woken(claims)
    for claim in claims:
        claim.found = found.get(claim.token)
    return connection_limits.park_together(claims)


def make_calls(claim: bus.Claim) -> None:
    with _unbegun(claim):
        attempt = _plan(claim)
    if attempt is None:
        bus.finish(claim)  # raises if the claim is stale. Otherwise the run itself has been deleted.
        return
    attempt.make(go_on=True)
    made = 1
    while attempt.following:
        attempt, made = attempt.following, made + 1
        attempt.make_under_own_lease(go_on=made < _MOST_IN_A_ROW)


def _plan(claim: bus.Claim) -> _Attempt | None:
    found: store.Woken | None = claim.found or store.read_woken([claim]).get(claim.token)
    if not (found and found.release and found.step and found.key):
        return None
    graph = releases.graph(claim.tenant_id, found.release)
    step = graph.steps[found.step]
    if isinstance(step, Agent):
        call, given, key = conversations.plan(claim, graph, step, found.key)
        return _Attempt(claim, call, given, found.now, key)
    assert isinstance(step, Call)
    return _Attempt(claim, step, found.input, found.now, str(found.key), found.run)
