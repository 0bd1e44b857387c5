"""Forks, joins and interrupts: where a branch goes, and what follows when it ends."""

from msgspec.structs import replace

from workflows.engine import withdrawal
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Activation, Branch, Execution, Stage
from workflows.language.model import Edge, Join


def follow(m: Machine, branch: Branch, edge: Edge) -> None:
    if edge.interrupt:
        branch = _leave_forks(m, branch, edge.to)
    m.spawn(edge.to, Stage.ARRIVE if m.release.graph.steps[edge.to].kind == "join" else Stage.ENTER, branch)


def split(m: Machine, fork: Execution, edges: list[Edge]) -> None:
    m.snapshot.forks[fork.id] = Activation(fork.step, fork.branch)
    for edge in edges:
        follow(m, Branch(fork.id, edge.background), edge)


def _leave_forks(m: Machine, branch: Branch, target: str) -> Branch:
    graph = m.release.graph
    step = graph.steps[target]
    containing = {fork for fork, _ in graph.forks.nesting[target]} if not step.is_exit else set()
    while branch.fork and (activation := m.snapshot.forks[branch.fork]):
        if activation.step in containing or graph.forks.joins.get(activation.step) == target:
            break
        withdrawal.withdraw_branches(m, branch.fork, "interrupted")
        branch = activation.branch
    return branch


def arrive(m: Machine, execution: Execution) -> None:
    fork, join = execution.branch.fork, m.step(execution)
    assert fork
    assert isinstance(join, Join)
    m.remove(execution)
    activation = m.snapshot.forks[fork] = replace(m.snapshot.forks[fork], arrived=True)
    if join.mode == "any":
        withdrawal.withdraw_branches(m, fork, "another branch arrived first")
        m.spawn(join.id, Stage.ENTER, activation.branch)
    else:
        end_branch(m, execution.branch, join.id)


def end_branch(m: Machine, branch: Branch, last_step: str) -> None:
    """For a branch whose last execution is gone."""
    while branch.fork:
        awaited = Branch(branch.fork)
        if any(other.branch == awaited for others in (m.live(), m.snapshot.forks.values()) for other in others):
            return
        activation = m.snapshot.forks[branch.fork]
        withdrawal.withdraw_branches(m, branch.fork, "the other branches ended")
        if activation.arrived:
            m.spawn(m.release.graph.forks.joins[activation.step], Stage.ENTER, activation.branch)
            return
        branch = activation.branch
    m.spawn(last_step, Stage.EXIT, branch)
