"""Taking live work away. A request that is already sent is never aborted: it is a stray until it is heard from."""

from uuid import UUID

from workflows.engine import effects, records, waits
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Branch, Execution, Stage


def stop_work(m: Machine, execution: Execution, reason: str) -> None:
    """Stops what the execution waits for, and keeps the execution. Its unfinished items can be started again."""
    for item in m.items(execution):
        if item.ending is None:
            stop_work(m, item, reason)
            item.stage = Stage.WORK
            m.agenda.pop(item.id, None)
            records.save(m, item, "withdrawn")
    wait, snapshot = execution.wait, m.snapshot
    if wait and wait.token and wait.reason == "task":
        m.emit(effects.WithdrawTask(wait.token, reason))
    elif wait and wait.token and wait.reason == "call":
        snapshot.strays[wait.token] = "call"
        snapshot.recall += (wait.token,)
    elif wait and wait.token and wait.reason == "child":
        snapshot.strays[wait.token] = "child"
        if reason != "terminated":
            m.emit(effects.StopChild(wait.token, terminate=False))
    waits.end(m, execution)
    waits.cancel_alarms(m, execution, "timeout")


def withdraw(m: Machine, execution: Execution, reason: str) -> None:
    withdraw_items(m, execution, reason)
    stop_work(m, execution, reason)
    records.close(m, execution, execution.ending or "withdrawn")


def withdraw_items(m: Machine, whole: Execution, reason: str) -> None:
    for item in m.items(whole):
        withdraw(m, item, reason)


def withdraw_branches(m: Machine, fork: UUID | None, reason: str) -> None:
    """All that is live inside one activation of a fork, or in the whole run. An undo under way is in no branch."""
    for execution in list(m.live()):
        if not execution.owner and not execution.undo and _is_inside(m, execution.branch, fork):
            withdraw(m, execution, reason)
    inner = [
        key for key, activation in m.snapshot.forks.items() if key == fork or _is_inside(m, activation.branch, fork)
    ]
    for key in inner:
        del m.snapshot.forks[key]


def _is_inside(m: Machine, branch: Branch, fork: UUID | None) -> bool:
    while branch.fork is not None and branch.fork != fork:
        branch = m.snapshot.forks[branch.fork].branch
    return branch.fork == fork
