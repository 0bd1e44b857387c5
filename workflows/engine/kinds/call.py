"""`call`: its input, its approval, and its attempts."""

from datetime import timedelta
from uuid import UUID

from workflows.engine import doubts, effects, keys, outcomes, records, waits, withdrawal
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import CallEnded, CallReturned
from workflows.engine.kinds.task import open_task
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Doubt, Execution, Stage, Wait
from workflows.language import escaping
from workflows.language.data import JsonObject, timestamp_text
from workflows.language.durations import parse_plain_duration
from workflows.language.model import Agent, Call, Retry

_MOST_LOSSES = 5  # a tool that kills its worker must not do so for ever
_DEFAULT_RETRY = {"max_attempts": 3, "delay": "1s", "backoff": 2, "max_delay": "5m", "attempt_timeout": "30s"}
_LONGEST_RETRY_AFTER = timedelta(days=365).total_seconds()


def start(m: Machine, execution: Execution, step: Call) -> None:
    """Also after an operator's retry. A service that refused the last input would refuse its key with another."""
    if (late := execution.doubt) and late.error is None:
        outcomes.succeed(m, execution, late.result)
        return
    if execution.doubt:  # the retry of a whole list has not looked at its items
        _require_unexpired(m, execution, execution.doubt)
    was_refused = execution.attempts and not execution.doubt and not withdrawal.is_unheard(m, execution.id)
    refused = m.ask(effects.ReadStepRun(execution.id))["input"] if was_refused else None
    request = Evaluator(m, execution).data("input", step.input, escaping.renderer(step.tool, m.definition.format))
    if was_refused and keys.digest(request) != keys.digest(refused):
        execution.key = keys.derived(keys.of(execution), "changed")
    if step.approval and (exact := keys.digest(request)) != execution.approved:  # a retry may change what was approved
        open_task(m, execution, step.approval, {"tool": step.tool, "connection": step.connection, "input": request})
        execution.asked = exact
        records.save(m, execution, "waiting", input=request)
    else:
        records.save(m, execution, "running", input=request)
        m.goto(execution, Stage.ATTEMPT)


def _require_unexpired(m: Machine, execution: Execution, doubt: Doubt) -> None:
    if expiry := doubts.expiry(doubt, m.now):
        execution.stage = Stage.WORK
        raise outcomes.Fault("outcome_unknown", expiry, idempotency_key=str(doubt.key))


def attempt(m: Machine, execution: Execution) -> None:
    if execution.doubt and execution.doubt.key_lifetime:
        _require_unexpired(m, execution, execution.doubt)
    execution.attempts += 1
    call = m.new_id()
    waits.begin(m, execution, Wait("call", m.now, call))
    m.emit(effects.Call(call, execution.id, execution.step, execution.attempts))
    m.note("call.scheduled", execution, attempt=execution.attempts)


def _retry(own: Retry, profile: JsonObject) -> JsonObject:
    return _DEFAULT_RETRY | profile | own.model_dump(exclude_none=True)


def attempt_timeout(step: Call, profile: JsonObject) -> timedelta:
    return parse_plain_duration(_retry(step.retry, profile)["attempt_timeout"])


def on_returned(m: Machine, event: CallReturned) -> None:
    m.accept()
    m.snapshot.recall += (event.call,)


def recall(m: Machine) -> None:
    """Takes back the withdrawn or paused calls that no worker has begun."""
    recalled = {UUID(call) for call in m.ask(effects.RecallCalls(m.snapshot.recall))}
    m.snapshot.recall = ()
    for call in recalled:
        m.snapshot.strays.pop(call, None)
    for execution in m.live():
        if execution.wait and execution.wait.token in recalled:
            execution.attempts -= 1
            waits.end(m, execution)
            m.goto(execution, Stage.ATTEMPT)


def on_ended(m: Machine, event: CallEnded) -> None:
    execution = None if event.late else waits.waiting_for(m, event.step_run, event.call)
    m.accept(event.step)
    if execution is None:
        _on_unawaited(m, event)
    elif event.error is None:
        doubts.compare(m, execution, event)
        outcomes.succeed(m, execution, event.result)
    else:
        step = m.step(execution)
        assert isinstance(step, Call)
        if try_again(m, execution, event, step.retry):
            return
        if (late := execution.doubt) and late.error is None:
            outcomes.succeed(m, execution, late.result)
        else:
            outcomes.fail(m, execution, event.error)


def _on_unawaited(m: Machine, event: CallEnded) -> None:
    """It cannot move the run. An agent's attempt keeps its own result, which is not the step's."""
    if not event.late:
        m.snapshot.strays.pop(event.call, None)
    if event.key:
        doubts.hear(m, event)
    elif event.error is None and isinstance(m.step_that_was(event.step), Agent):
        m.emit(effects.SaveLateResult(event.step_run, None))
    elif event.error is None:
        outcomes.keep_late_result(m, event.step_run, event.step, event.result)


def try_again(m: Machine, execution: Execution, event: CallEnded, retry: Retry) -> bool:
    """Arranges the next attempt after one that failed, if there is to be one."""
    if not doubts.allow_another_attempt(m, execution, event, retry):
        return False
    if (delay := _retry_delay(execution, event, _retry(retry, event.profile))) is None:
        return False
    if delay:
        waits.begin(m, execution, Wait("retry", m.now))
        waits.set_alarm(m, execution, "retry", m.now + delay)
        m.note("call.retrying", execution, at=timestamp_text(m.now + delay))
    else:
        waits.end(m, execution)
        m.goto(execution, Stage.ATTEMPT)
    return True


def _retry_delay(execution: Execution, event: CallEnded, retry: JsonObject) -> timedelta | None:
    if event.lost:  # the request may never have left, and a call runs at least once: this costs no attempt
        execution.losses += 1
        return timedelta(0) if execution.losses < _MOST_LOSSES else None
    execution.failures += 1
    if execution.failures >= retry["max_attempts"]:
        return None
    growth = retry["backoff"] ** min(execution.failures - 1, 100)
    first, longest = (parse_plain_duration(text).total_seconds() for text in (retry["delay"], retry["max_delay"]))
    jitter = 1 + 0.1 * event.call.bytes[-1] / 255
    asked = min(event.retry_after or 0, _LONGEST_RETRY_AFTER)
    return timedelta(seconds=max(min(first * growth, longest) * jitter, asked))
