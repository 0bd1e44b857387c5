"""What follows a failure or a timeout: an edge if one holds, and otherwise the step's policy."""

from workflows.engine import closing, doubts, each, flow, outcomes, records, withdrawal
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Closing, Execution, Failure, Stage
from workflows.language.model import Call, Terminal


def time_out(m: Machine, execution: Execution) -> None:
    withdrawal.stop_work(m, execution, "timed out")
    outcomes.fail(
        m, execution, Failure("timeout", f"`{execution.step}` did not finish before its timeout."), timed_out=True
    )


def expire(m: Machine, whole: Execution) -> None:
    """The timeout is void if the items that ended during the pause finished the step, or opened an incident."""
    each.test_until(m, whole)
    progress = whole.each
    assert progress
    finished = progress.stopped or (progress.started == progress.total and not progress.live)
    if not finished and not any(outcomes.is_stopped(item) for item in m.items(whole)):
        time_out(m, whole)


def handle(m: Machine, execution: Execution) -> None:
    step, whole, error = m.step(execution), m.whole(execution), execution.error
    assert error
    evaluator = Evaluator(m, whole, error=error.as_json())
    for field in ("on_timeout", "on_failure") if execution.ending == "timed_out" else ("on_failure",):
        if taken := flow.edges_that_hold(evaluator, getattr(step, field)):
            m.snapshot.state = flow.state_after(evaluator, taken)
            _fail_whole_step(m, execution)
            flow.leave(m, whole, field, taken)
            return
    rejected = isinstance(step, Call) and step.approval and error.code == "rejected"
    policy = "incident" if whole.undo else step.failure_policy or ("fail" if rejected else "incident")
    if policy == "incident":
        # The work is what a retry repeats. A step that ends the run does its work last, after its `set`.
        execution.stage, execution.ending = Stage.EXIT if isinstance(step, Terminal) else Stage.WORK, None
        outcomes.open_incident(m, execution, doubts.as_incident(execution, error))
    elif policy == "fail":
        fail_run(m, execution, error)
    elif execution.owner:
        each.finish_item(m, execution)
    else:
        _fail_whole_step(m, execution)
        m.goto(execution, Stage.ROUTE)


def fail_run(m: Machine, execution: Execution, error: Failure) -> None:
    fail_step(m, execution, error)
    closing.begin(m, Closing("failed", error=error))


def fail_step(m: Machine, execution: Execution, error: Failure) -> None:
    whole = m.whole(execution)
    execution.error = error
    execution.ending = "timed_out" if execution.ending == "timed_out" or error.code == "timeout" else "failed"
    _fail_whole_step(m, execution)
    records.close(m, whole, execution.ending)


def _fail_whole_step(m: Machine, execution: Execution) -> None:
    whole = m.whole(execution)
    whole.ending, whole.error, whole.result = execution.ending, execution.error, None
    withdrawal.withdraw_items(m, whole, "the step failed")
    withdrawal.stop_work(m, whole, "the step failed")
