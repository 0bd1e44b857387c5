"""Taking live work away. A request that is already sent is never aborted: it is a stray until it is heard from."""

from collections import defaultdict
from uuid import UUID

from workflows.engine import effects, records, waits
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Stage, Stray


def stop_work(m: Machine, execution: Execution, reason: str) -> None:
    """Stops what the execution waits for, and keeps the execution. Its unfinished items can be started again."""
    for item in m.items(execution):
        if item.ending is None:
            stop_work(m, item, reason)
            item.stage, item.failures, item.losses = Stage.WORK, 0, 0
            m.agenda.pop(item.id, None)
            records.save(m, item, "withdrawn")
    wait, snapshot = execution.wait, m.snapshot
    if wait and execution.conversation:
        records.save_message(m, execution, status="withdrawn")
    if wait and wait.token and wait.reason == "task":
        m.emit(effects.WithdrawTask(wait.token, reason))
    elif wait and wait.token:
        snapshot.strays[wait.token] = Stray(execution.step, wait, execution.id)
        if wait.reason == "call":
            snapshot.recall += (wait.token,)
        elif reason != "terminated":
            m.emit(effects.StopChild(wait.token, terminate=False))
    waits.end(m, execution)
    waits.cancel_alarms(m, execution, "timeout")


def is_unheard(m: Machine, step_run: UUID) -> bool:
    """Whether a withdrawn call or child of this step run may still be under way."""
    return any(stray.step_run == step_run for stray in m.snapshot.strays.values())


def withdraw(m: Machine, execution: Execution, reason: str) -> None:
    withdraw_items(m, execution, reason)
    stop_work(m, execution, reason)
    records.close(m, execution, execution.ending or "withdrawn", because=reason)


def withdraw_items(m: Machine, whole: Execution, reason: str) -> None:
    for item in m.items(whole):
        withdraw(m, item, reason)


def withdraw_branches(m: Machine, fork: UUID | None, reason: str) -> None:
    """All that is live inside one activation of a fork, or in the whole run. An undo under way is in no branch."""
    inside = _with_inner_forks(m, fork)
    for execution in list(m.live()):
        if not execution.owner and not execution.undo and execution.branch.fork in inside:
            withdraw(m, execution, reason)
    for key in filter(None, inside):
        del m.snapshot.forks[key]


def _with_inner_forks(m: Machine, fork: UUID | None) -> set[UUID | None]:
    within: defaultdict[UUID | None, list[UUID]] = defaultdict(list)
    for key, activation in m.snapshot.forks.items():
        within[activation.branch.fork].append(key)
    found = [fork]
    for outer in found:
        found += within[outer]
    return set(found)
