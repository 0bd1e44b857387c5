"""Adds the current wakeup, run and step to log lines, and records traces.

These are the hooks that the bus, the runtime and the HTTP client call. While tracing is off, each costs a context
variable at most, and OpenTelemetry is never imported.
"""

import logging
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol, TypeVar

from workflows.engine.events import CallEnded
from workflows.language.data import Json, JsonObject
from workflows.steps.call import Call
from workflows.telemetry.work import Work

if TYPE_CHECKING:  # OpenTelemetry is slow to import, and is loaded only if tracing is on
    from workflows.telemetry.traces import Traces


class Reply(Protocol):
    @property
    def status(self) -> int: ...


_W = TypeVar("_W", bound=Work)
_R = TypeVar("_R", bound=Reply)

logger = logging.getLogger("workflows.calls")
tracer: "Traces | None" = None  # `setup` sets it if tracing is on
_work: ContextVar[Work | None] = ContextVar("work", default=None)
_step: ContextVar[str | None] = ContextVar("step", default=None)
_given: ContextVar[JsonObject | None] = ContextVar("given", default=None)


def fields() -> JsonObject:
    """The tenant, run, step and trace ids to add to a log line of this thread."""
    found = (_given.get() or {}) | (tracer.ids() if tracer else {})
    return found | _about(work, _step.get()) if (work := _work.get()) else found


def fields_of(work: Work, step: str) -> JsonObject:
    """Like `fields`, for a call that another thread is handling."""
    return (tracer.ids() if tracer else {}) | _about(work, step)


def _about(work: Work, step: str | None) -> JsonObject:
    found: JsonObject = {"tenant": work.tenant_id, "run": work.run_id and str(work.run_id), "wakeup": str(work.id)}
    return found | {"step": step, "attempt": work.number if work.kind == "call" else None}


def records_successes() -> bool:
    """Whether an attempt that succeeds leaves a span or a log line, so that it must go through `calling`."""
    return tracer is not None or logger.isEnabledFor(logging.DEBUG)


def carrier() -> Json:
    """The trace context to store in a new wakeup's body, so that its handler continues the trace."""
    return tracer and tracer.carrier()


def handling(work: _W, handler: Callable[[_W], object]) -> None:
    """Runs a wakeup's handler. Its log lines name the wakeup, and its spans join the trace that scheduled it."""
    outer, outer_step = _work.set(work), _step.set(None)
    try:
        if tracer is None:
            handler(work)
        else:
            with tracer.wakeup(work):
                handler(work)
    finally:
        _step.reset(outer_step)
        _work.reset(outer)


def calling(work: Work, step: Call, attempt: Callable[[], CallEnded]) -> CallEnded:
    """Runs, traces and logs one attempt of a call. Log lines name the step until the enclosing `handling` ends."""
    _step.set(step.id)
    ended = tracer.call(work, step, attempt) if tracer else attempt()
    if ended.error:  # without its message, which may quote the run's data
        logger.warning("Attempt %d of `%s` failed with `%s`.", work.number, step.id, ended.error.code)
    else:
        logger.debug("Attempt %d of `%s` succeeded.", work.number, step.id)
    return ended


def continuing(given: JsonObject, carried: Json, attempt: Callable[[], CallEnded]) -> CallEnded:
    """Runs an attempt for another process, with the `fields` and the `carrier` that it had there."""
    outer = _given.set(given)
    try:
        return tracer.continuing(carried, attempt) if tracer and isinstance(carried, dict) else attempt()
    finally:
        _given.reset(outer)


def requesting(method: str, url: str, headers: Mapping[str, str], send: Callable[[Mapping[str, str]], _R]) -> _R:
    """Traces an outgoing HTTP request. `send` gets the headers, with `traceparent` added if tracing is on."""
    if tracer is None:
        return send(headers)
    with tracer.request(method, url, headers) as (traced, answered):
        reply = send(traced)
        answered(reply.status)
    return reply
