"""What follows a failure or a timeout: an edge if one holds, and otherwise the step's policy."""

from workflows.engine import closing, doubts, each, flow, outcomes, records, withdrawal
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Closing, Execution, Failure, Stage
from workflows.language.model import Terminal


def time_out(machine: Machine, execution: Execution) -> None:
    withdrawal.stop_work(machine, execution, "timed out")
    failure = Failure("timeout", f"`{execution.step}` did not finish before its timeout.")
    outcomes.fail(machine, execution, failure, timed_out=True)


def expire(machine: Machine, whole: Execution) -> None:
    """Applies a timeout that passed during a pause, unless the items have since finished or opened an incident."""
    each.test_until(machine, whole)
    progress = whole.each
    assert progress
    finished = progress.stopped or (progress.started == progress.total and not progress.live)
    if not finished and not any(outcomes.is_stopped(item) for item in machine.items(whole)):
        time_out(machine, whole)


def handle(machine: Machine, execution: Execution) -> None:
    step, whole, error = machine.step(execution), machine.whole(execution), execution.error
    assert error
    evaluator = Evaluator(machine, whole, error=error.as_json())
    for field in ("on_timeout", "on_failure") if execution.ending == "timed_out" else ("on_failure",):
        if taken := flow.edges_that_hold(evaluator, getattr(step, field)):
            machine.snapshot.state = flow.state_after(evaluator, taken)
            _fail_whole_step(machine, execution)
            flow.leave(machine, whole, field, taken)
            return
    rejected = step.tool_call and step.approval_fields and error.code == "rejected"
    policy = "incident" if whole.undo else step.failure_policy or ("fail" if rejected else "incident")
    if policy == "incident":
        # The work is what a retry repeats. A step that ends the run does its work last, after its `set`.
        execution.stage, execution.ending = Stage.EXIT if isinstance(step, Terminal) else Stage.WORK, None
        outcomes.open_incident(machine, execution, doubts.as_incident(execution, error))
    elif policy == "fail":
        fail_run(machine, execution, error)
    elif execution.owner:
        each.finish_item(machine, execution)
    else:
        _fail_whole_step(machine, execution)
        machine.goto(execution, Stage.ROUTE)


def fail_run(machine: Machine, execution: Execution, error: Failure) -> None:
    fail_step(machine, execution, error)
    closing.begin(machine, Closing("failed", error=error))


def fail_step(machine: Machine, execution: Execution, error: Failure) -> None:
    whole = machine.whole(execution)
    execution.error = error
    execution.ending = "timed_out" if execution.ending == "timed_out" or error.code == "timeout" else "failed"
    _fail_whole_step(machine, execution)
    records.close(machine, whole, execution.ending)


def _fail_whole_step(machine: Machine, execution: Execution) -> None:
    whole = machine.whole(execution)
    whole.ending, whole.error, whole.result = execution.ending, execution.error, None
    withdrawal.withdraw_items(machine, whole, "the step failed")
    withdrawal.stop_work(machine, whole, "the step failed")
