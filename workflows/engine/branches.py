"""Forks, joins and interrupts: where a branch goes, and what follows when it ends."""

from msgspec.structs import replace

from workflows.engine import withdrawal
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Activation, Branch, Execution, Stage
from workflows.language.model import Edge


def follow(machine: Machine, branch: Branch, edge: Edge) -> None:
    if edge.interrupt:
        branch = _leave_forks(machine, branch, edge.to)
    machine.spawn(edge.to, Stage.ARRIVE if machine.release.graph.steps[edge.to].join_mode else Stage.ENTER, branch)


def split(machine: Machine, fork: Execution, edges: list[Edge]) -> None:
    machine.snapshot.forks[fork.id] = Activation(fork.step, fork.branch)
    for edge in edges:
        follow(machine, Branch(fork.id, edge.background), edge)


def _leave_forks(machine: Machine, branch: Branch, target: str) -> Branch:
    graph = machine.release.graph
    step = graph.steps[target]
    containing = {fork for fork, _ in graph.forks.nesting[target]} if not step.is_exit else set()
    while branch.fork and (activation := machine.snapshot.forks[branch.fork]):
        if activation.step in containing or graph.forks.joins.get(activation.step) == target:
            break
        withdrawal.withdraw_branches(machine, branch.fork, "interrupted")
        branch = activation.branch
    return branch


def arrive(machine: Machine, execution: Execution) -> None:
    fork, join = execution.branch.fork, machine.step(execution)
    assert fork
    machine.remove(execution)
    activation = machine.snapshot.forks[fork] = replace(machine.snapshot.forks[fork], arrived=True)
    if join.join_mode == "any":
        withdrawal.withdraw_branches(machine, fork, "another branch arrived first")
        machine.spawn(join.id, Stage.ENTER, activation.branch)
    else:
        end_branch(machine, execution.branch, join.id)


def end_branch(machine: Machine, branch: Branch, last_step: str) -> None:
    """Ends a branch. If it was the last that its fork waits for, goes on at the join, or ends the run."""
    while branch.fork:
        awaited = Branch(branch.fork)
        others: list[Execution | Activation] = [*machine.live(), *machine.snapshot.forks.values()]
        if any(other.branch == awaited for other in others):
            return
        activation = machine.snapshot.forks[branch.fork]
        withdrawal.withdraw_branches(machine, branch.fork, "the other branches ended")
        if activation.arrived:
            machine.spawn(machine.release.graph.forks.joins[activation.step], Stage.ENTER, activation.branch)
            return
        branch = activation.branch
    machine.spawn(last_step, Stage.EXIT, branch)
