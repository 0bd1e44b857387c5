"""Makes a tree pay for its work before it does it, since the runtime has no limit on memory or on time.

Most operations take time and memory in proportion to their operands. So a value pays where it is read: its weight,
times the number of operations above it that will walk or copy it. A loop pays for its body once per item, and the
functions in `prices` pay by their arguments. No value can come to weigh more than was paid, however it is shared, so
weighing one is bounded too.
"""

import copy
from collections.abc import Callable, Container

from workflows.language import cost
from workflows.language.expressions import prices, tree
from workflows.language.expressions.calculation import COMPARISONS
from workflows.language.expressions.library import VARIABLES, CelError
from workflows.language.expressions.rewrite import iterates
from workflows.language.expressions.tree import Kind, Node, fill

# `||`, `all` and `exists` carry on after an error, so each payment first asks whether anything is left.
_PAY = "__open() && __pay('{what}', {of}, {times})"
_READ = f"{_PAY} ? A : [][0]"
_BOUND = "cel.bind(__v, A, {test} ? __v : [][0])"
_NODE, _PAYMENT, _ARITHMETIC, _PYTHON_CALL, _ITERATION = 3, 40, 20, 1_000, 20
_MOST_PAYMENTS = 2_000

_PICKS = ("_[_]", "_[?_]", "_?._", "first", "last", "slice")  # these give a part of their first operand, unread
_HANDS_ON = ("orValue", "or", "value", "of", "ofNonZeroValue", "dyn", "coalesce")
_READS_NOTHING = ("_&&_", "_||_", "!_", "@not_strictly_false", "type", "hasValue")
_GIVES_LITTLE = (*COMPARISONS, "startsWith", "endsWith", "int", "uint", "double", "bool")
_SORTS = ("sort", "@sortByAssociatedKeys")


class Metering:
    def __init__(self, root: Node, parse: Callable[[str], Node], python_functions: Container[str]) -> None:
        self._parse, self._python_functions = parse, python_functions
        self.payments = 0
        self.fixed = 0  # what one evaluation costs whatever the data
        self.passes: int | None = 0  # over its variables, if no more than that can be needed
        self._written = root
        self._build = False
        self._visit(root, 0, frozenset(VARIABLES))
        if self.payments > _MOST_PAYMENTS:
            raise CelError(f"it reads more than {_MOST_PAYMENTS:,} values. Split it up")

    def tree(self) -> Node:
        builder = copy.copy(self)
        builder._build = True
        return builder._visit(self._written, 0, frozenset(VARIABLES))

    def _visit(self, node: Node, passes: int, names: frozenset[str]) -> Node:
        """Adds metering to a node. `passes` is how often the operations above will walk or copy its value."""
        self.fixed += _NODE
        if node.kind is Kind.CONSTANT:
            self.fixed += passes * tree.size(node)
            return node
        if node.kind is Kind.IDENT:
            self._count(max(passes, 1))
            return self._read(node, passes) if node.ident in names else node
        if node.kind is Kind.LOOP:
            return self._loop(node, passes, names)
        if node.kind is Kind.SELECT:
            picked = node.map(lambda operand: self._visit(operand, 0, names))
            self._count(passes)
            if _root(node) not in (*names, None):
                return node
            return self._read(picked, 0 if node.has(tree.TEST_ONLY) else passes)
        if node.function:
            return self._call(node, node.function, passes, names)
        self.fixed += cost.ITEM * len(node.subtrees) * max(passes, 1)
        return node.map(lambda member: self._visit(member, max(passes, 1), names))

    def _call(self, node: Node, name: str, passes: int, names: frozenset[str]) -> Node:
        def operands(*each: int) -> Node:
            """How often each operand is walked. The last number goes for all further operands."""
            visited = (
                (number, self._visit(child, each[min(at, len(each) - 1)], names))
                for at, (number, child) in enumerate(node.subtrees)
            )
            return Node(node.kind, node.fields, tuple(visited))

        if name in self._python_functions:
            self.fixed += _PYTHON_CALL
            return operands(4 + (passes if name not in ("sum", "blank") else 0))
        if name in _PICKS:
            self._count(passes + 1)
            return self._read(operands(0, 1), passes + (name == "slice"))
        if name == "_?_:_":
            return operands(0, passes)
        if name in _HANDS_ON or name in _READS_NOTHING:
            return operands(passes if name in _HANDS_ON else 0)
        if name in ("size", "@in") and node.subtrees:  # of a list, and in a map, they take no time
            return self._read_last_if(operands(*(1, 0) if name == "@in" else (0,)), "[]" if name == "@in" else "''")
        if name in prices.PRICES:
            known = self._passes_by_constant(node, name)
            return self._priced(operands(0), name, passes) if known is None else operands(known)
        self.fixed += _ARITHMETIC if name in ("_+_", "_-_", "_*_", "_/_", "_%_") else 0
        return operands(1 if name in _GIVES_LITTLE else passes + (4 if name in _SORTS else 1))

    def _passes_by_constant(self, node: Node, name: str) -> int | None:
        """The passes over the first operand, where a literal last operand makes the work proportional to it."""
        if name in prices.ZONED and len(node.subtrees) == 1:
            return 1
        if len(node.subtrees) != 2 or (text := node.subtrees[1][1].string) is None:
            return None
        if name == "matches":
            price = cost.of_pattern(text)
            self.fixed += price.to_compile
            return price.per_byte
        if name in prices.ZONED:
            return 1 if prices.is_zone(text) else None
        return 1 + len(text) // 128 if name in ("contains", "indexOf", "lastIndexOf") else None

    def _loop(self, node: Node, passes: int, names: frozenset[str]) -> Node:
        self.passes = None
        if not iterates(node):  # `cel.bind` only names a value, which pays where it is used
            named = node.with_child(tree.INITIAL, self._visit(node.child(tree.INITIAL), 0, names))
            return named.with_child(
                tree.RESULT, self._visit(node.child(tree.RESULT), passes, names | {node.text(tree.ACCUMULATOR)})
            )
        items, before = self._visit(node.child(tree.RANGE), 0, names), self.fixed
        collects = node.child(tree.INITIAL).kind is Kind.LIST
        step = self._step(node.child(tree.STEP), passes if collects else 0, names | {node.text(tree.ITEM)})
        each, self.fixed = self.fixed - before + _ITERATION, before
        pay = _PAY.format(what="loop", of="[type(__v) == type([]) ? size(__v) : __v]", times=each)
        return node.with_child(tree.STEP, step).with_child(tree.RANGE, self._wrap(_BOUND.format(test=pay), items))

    def _step(self, node: Node, passes: int, names: frozenset[str]) -> Node:
        """Meters a loop's step. Adding to what the loop has collected copies no item."""
        if node.function == "_+_" or node.function == "_?_:_":
            first, *others = node.subtrees
            inner = self._step if node.function == "_?_:_" else self._visit
            visited = [
                (first[0], self._visit(first[1], 0, names)),
                *((number, inner(child, passes, names)) for number, child in others),
            ]
            return Node(node.kind, node.fields, tuple(visited))
        return self._visit(node, passes, names)

    def _read(self, node: Node, passes: int) -> Node:
        if not passes:
            return node
        if _root(node):  # cheap to evaluate twice, which nests less deeply than naming it
            return self._wrap(_READ.format(what="read", of="[A]", times=passes), node)
        return self._wrap(_BOUND.format(test=_PAY.format(what="read", of="[__v]", times=passes)), node)

    def _read_last_if(self, call: Node, like: str) -> Node:
        *others, (number, last) = call.subtrees
        test = f"type(__v) != type({like}) || {_PAY.format(what='read', of='[__v]', times=1)}"
        return Node(call.kind, call.fields, (*others, (number, self._wrap(_BOUND.format(test=test), last))))

    def _priced(self, call: Node, name: str, passes: int) -> Node:
        self.passes = None
        self.fixed += _PYTHON_CALL // 4
        kept = int(name == "range")  # its first operand is the word `lists`
        given = call.subtrees[kept:]
        listed = tree.listed(child for _, child in given)
        again = tuple((number, self._parse(f"__v[{at}]")) for at, (number, _) in enumerate(given))
        template = f"cel.bind(__v, A, {_PAY.format(what=name, of='__v', times=passes)} ? B : [][0])"
        return self._wrap(template, listed, B=Node(call.kind, call.fields, (*call.subtrees[:kept], *again)))

    def _wrap(self, template: str, node: Node, **more: Node) -> Node:
        self.payments += 1
        self.fixed += _PAYMENT
        return fill(self._parse(template), A=node, **more) if self._build else node

    def _count(self, passes: int) -> None:
        if self.passes is not None:
            self.passes += passes


def _root(node: Node) -> str | None:
    """The name that `name.key.key` begins with."""
    while node.kind is Kind.SELECT:
        node = node.child(tree.OPERAND)
    return node.ident
