"""Finds where an expression only counts a list's members, so that a growing list need not be read again."""

from collections.abc import Callable

from workflows.language.expressions import tree
from workflows.language.expressions.functions import REGISTERED
from workflows.language.expressions.reads import reads
from workflows.language.expressions.rewrite import iterates
from workflows.language.expressions.tree import Kind, Node, fill


class Counting:
    """Takes an expression apart. `size`, `sum`, `exists` and `all` count, over the list or a `filter` or `map` of it.

    Each of `counts` gives a number for a part of the list. In `rest`, the list's name stands for their totals.
    """

    def __init__(self, root: Node, name: str, parse: Callable[[str], Node]) -> None:
        self._name, self._parse = name, parse
        self.counts: list[Node] = []
        self.is_whole = True  # nothing else reads the list
        self.rest = self._visit(root, frozenset())

    def _visit(self, node: Node, bound: frozenset[str]) -> Node:
        if forms := self._forms(node, bound):
            count, total = forms
            self.counts.append(fill(self._parse(count), A=node))
            return self._parse(total.format(f"{self._name}[{len(self.counts) - 1}]"))
        names = {node.text(tree.ITEM), node.text(tree.ACCUMULATOR)} if node.kind is Kind.LOOP else set()
        if node.ident == self._name or self._name in names:
            self.is_whole = False
        return node.map(lambda child: self._visit(child, bound | names))

    def _forms(self, node: Node, bound: frozenset[str]) -> tuple[str, str] | None:
        """If the node counts: how to get its number, and how to get its value back from the total."""
        if node.function == "size" and len(node.subtrees) == 1:
            return ("A", "int({})") if self._is_drawn_from_list(node.subtrees[0][1], bound) else None
        if (
            node.function == "sum"
            and "sum" not in REGISTERED
            and [part for part, _ in node.subtrees] == [tree.ARGUMENTS]
        ):
            return ("A", "{}") if self._is_drawn_from_list(node.subtrees[0][1], bound) else None
        if not (iterates(node) and node.child(tree.INITIAL).has(tree.BOOL) and self._visits_list(node, bound)):
            return None
        is_all = dict(node.child(tree.INITIAL).fields)[tree.BOOL]
        return ("A ? 0 : 1", "{} == 0") if is_all else ("A ? 1 : 0", "{} > 0")

    def _is_drawn_from_list(self, node: Node, bound: frozenset[str]) -> bool:
        collects = iterates(node) and node.child(tree.INITIAL).kind is Kind.LIST
        return self._visits_list(node, bound) if collects else node.ident == self._name

    def _visits_list(self, loop: Node, bound: frozenset[str]) -> bool:
        """Whether the loop takes the list's members one by one, whatever the others and the loops around it hold."""
        body = {read.variable for read in reads(loop.with_child(tree.RANGE, Node(Kind.LIST)))}
        return body.isdisjoint(bound | {self._name}) and self._is_drawn_from_list(loop.child(tree.RANGE), bound)
