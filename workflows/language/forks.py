"""Which branch of which fork each step stands in. The validator checks it, and the engine relies on it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from workflows.language.model import Edge, Step

Nesting = tuple[tuple[str, int], ...]  # outermost first: a fork's id, and the order of the edge that starts the branch
EdgeKey = tuple[str, str, int]  # step id, field, order
_Move = tuple[EdgeKey, Edge, Nesting]


@dataclass
class Forks:
    nesting: dict[str, Nesting] = field(default_factory=dict)  # of every step that can be reached
    joins: dict[str, str] = field(default_factory=dict)  # by fork
    faults: list[tuple[EdgeKey | None, str]] = field(default_factory=list)


def analyse(steps: Mapping[str, Step]) -> Forks:
    return _Analysis(steps).run()


class _Analysis:
    def __init__(self, steps: Mapping[str, Step]) -> None:
        self.steps = steps
        self.forks = Forks()
        self.plain: deque[_Move] = deque()
        self.interrupts: deque[_Move] = deque()

    def run(self) -> Forks:
        self._arrive(None, next(iter(self.steps)), ())
        while self.plain or self.interrupts:
            if self.plain:  # first, because only these edges put a step inside a fork
                key, edge, nesting = self.plain.popleft()
                self._arrive(key, edge.to, nesting)
            else:
                self._interrupt(*self.interrupts.popleft())
        return self.forks

    def _arrive(self, key: EdgeKey | None, target: str, nesting: Nesting) -> None:
        step = self.steps[target]
        if step.join_mode:
            self._join(key, target, nesting)
            nesting = nesting[:-1]
        if target not in self.forks.nesting:
            self._place(step, nesting)
        elif (known := self.forks.nesting[target]) != nesting and not step.join_mode and not step.is_exit:
            self.forks.faults.append((key, _conflict(target, known, nesting)))

    def _join(self, key: EdgeKey | None, join: str, nesting: Nesting) -> None:
        if not nesting:
            self.forks.faults.append((key, f"The join `{join}` is reached outside any fork."))
            return
        fork, order = nesting[-1]
        owner = next((owner for owner, its_join in self.forks.joins.items() if its_join == join), fork)
        if owner != fork:
            fault = f"The join `{join}` belongs to the fork `{owner}`, but the innermost fork here is `{fork}`."
        elif self.forks.joins.setdefault(fork, join) != join:
            fault = (
                f"The fork `{fork}` already has the join `{self.forks.joins[fork]}`, so it cannot have `{join}` too."
            )
        elif self.steps[fork].next[order].background:
            fault = f"A watcher of the fork `{fork}` cannot reach its join `{join}`: nothing waits for a watcher."
        else:
            return
        self.forks.faults.append((key, fault))

    def _place(self, step: Step, nesting: Nesting) -> None:
        self.forks.nesting[step.id] = nesting
        for name, order, edge in step.edges():
            if edge.to in self.steps:
                inner = (*nesting, (step.id, order)) if step.FORKS and name == "next" else nesting
                (self.interrupts if edge.interrupt else self.plain).append(((step.id, name, order), edge, inner))

    def _interrupt(self, key: EdgeKey, edge: Edge, nesting: Nesting) -> None:
        target = self.steps[edge.to]
        if target.join_mode:
            depth = next((at + 1 for at, (fork, _) in enumerate(nesting) if self.forks.joins.get(fork) == edge.to), 0)
            self._arrive(key, edge.to, nesting[:depth])
        elif edge.to not in self.forks.nesting:
            self._place(target, ())
        elif (known := self.forks.nesting[edge.to]) != nesting[: len(known)] and not target.is_exit:
            fault = f"An interrupt can leave forks, but `{edge.to}` is inside another branch of `{known[-1][0]}`."
            self.forks.faults.append((key, fault))


def _conflict(target: str, known: Nesting, arriving: Nesting) -> str:
    if known == arriving[: len(known)]:
        fork = arriving[len(known)][0]
        return f"This edge leaves a branch of `{fork}` for `{target}`. Go through a join, or add `interrupt: true`."
    if arriving == known[: len(arriving)]:
        fork = known[len(arriving)][0]
        return (
            f"`{target}` is reached both inside and outside the fork `{fork}`. "
            "An edge out of a branch goes through a join, or has `interrupt: true`."
        )
    fork = next(a for a, b in zip(known, arriving, strict=False) if a != b)[0]
    return f"Branches of the fork `{fork}` share the step `{target}`. They can meet only at a join, an end or a fail."
