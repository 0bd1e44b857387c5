"""Turns the tree that an author wrote into the one that runs.

Arithmetic becomes decimal. Added functions become calls to Python, except those that must hand
any CEL value back untouched. An optional value that would reach Python, which it would crash, becomes its value or null
first. Loops get three repairs:

- A map's keys are sorted, since their order varies by process and a run must replay the same way.
- `map` and `filter` take a list in slices, since the runtime needs quadratic memory for them.
- The runtime stops after 10,000 iterations. An expression that meets that limit is run again as `Spiller` rewrites it.
"""

from collections.abc import Callable
from functools import reduce

from workflows.language.expressions import tree
from workflows.language.expressions.arithmetic import Arithmetic
from workflows.language.expressions.functions import ARITIES, REGISTERED
from workflows.language.expressions.reads import reads
from workflows.language.expressions.tree import Kind, Node, fill

_COALESCE = "cel.bind(__a, A, __a != null ? __a : B)"
_UNWRAP = "cel.bind(__a, A, type(__a) == type(optional.none()) ? __a.orValue(null) : __a)"
_MAKES_OPTIONAL = {"_?._", "_[?_]", "of", "ofNonZeroValue", "none", "first", "last"}
_REBIND = """cel.bind(NAME, has(__outer.NAME.timestamp) ? timestamp(__outer.NAME.timestamp)
    : has(__outer.NAME.duration) ? duration(__outer.NAME.duration) : __outer.NAME.value, __hole)"""
_TIMESTAMP = """cel.bind(__a, A,
    type(__a) == string && size(__a) == 10 ? __call_time('add_time', [__a, '0s']) : timestamp(__a))"""
_FIRST = "cel.bind(__a, A, size(__a) > 0 ? __a[0] : null)"
_SORTED = "cel.bind(__a, A, type(__a) == type([]) ? __a : __call('@keys', [__a]))"
_SLICED = """cel.bind(__all, A, lists.range((size(__all) + 99) / 100).map(__at,
    cel.bind(__range, __all.slice(__at * 100, math.least(__at * 100 + 100, size(__all))), B)).flatten())"""
_CHUNKS = (200, 40, 1)  # for a loop with no, one, or more levels of loops inside it; their product is under the limit


class Rewriter:
    def __init__(self, root: Node, parse: Callable[[str], Node]) -> None:
        self.parse = parse
        self.has_optionals = any(node.function in _MAKES_OPTIONAL for node in root.walk())
        self.root = self._unwrap(self._rewrite(root, frozenset()))

    def _rewrite(self, node: Node, bound: frozenset[str]) -> Node:
        if node.function:
            arithmetic = Arithmetic(self.parse, REGISTERED, lambda operand: self._rewrite(operand, bound), self._unwrap)
            if decimal := arithmetic.rewritten(node):
                return decimal
        names = {node.text(tree.ITEM), node.text(tree.ACCUMULATOR)} if node.kind is Kind.LOOP else set()
        written = node
        node = Node(
            node.kind,
            node.fields,
            tuple(
                (number, self._rewrite(child, bound if number in (tree.RANGE, tree.INITIAL) else bound | names))
                for number, child in node.subtrees
            ),
        )
        if iterates(node):
            items = self._fill(_SORTED, A=self._unwrap(node.child(tree.RANGE)))
            return self._loop(node.with_child(tree.RANGE, items), written, bound)
        if node.function in ("of", "ofNonZeroValue"):  # so that no optional holds another
            unwrapped = (
                (number, self._unwrap(child) if number == tree.ARGUMENTS else child) for number, child in node.subtrees
            )
            return Node(node.kind, node.fields, tuple(unwrapped))
        if node.function and not node.children(tree.TARGET):
            return self._call(node, node.function)
        if node.kind in (Kind.LIST, Kind.ENTRY):
            return self._unwrap_members(node)
        return node

    def _unwrap_members(self, node: Node) -> Node:
        """Unwraps the members, except those marked `?`, which the runtime leaves out when they are empty."""
        marked = node.optional_places()
        members = [
            (number, child if at in marked else self._unwrap(child)) for at, (number, child) in enumerate(node.subtrees)
        ]
        return Node(node.kind, node.fields, tuple(members))

    def _unwrap(self, node: Node) -> Node:
        plain = not self.has_optionals or node.kind in (Kind.CONSTANT, Kind.LIST, Kind.MAP)
        return node if plain else self._fill(_UNWRAP, A=node)

    def _call(self, node: Node, name: str) -> Node:
        if name == "timestamp" and len(given := node.children(tree.ARGUMENTS)) == 1:
            return self._fill(_TIMESTAMP, A=given[0])
        if name not in ARITIES:
            return node
        arguments = [self._unwrap(argument) for argument in node.children(tree.ARGUMENTS)]
        if name == "coalesce" and arguments:
            return reduce(lambda a, b: self._fill(_COALESCE, A=a, B=b), arguments)
        if name == "first" and len(arguments) == 1:
            return self._fill(_FIRST, A=arguments[0])
        return self._fill(f"{'__call_time' if name == 'add_time' else '__call'}('{name}', A)", A=tree.listed(arguments))

    def _loop(self, node: Node, written: Node, bound: frozenset[str]) -> Node:
        if node.child(tree.INITIAL).kind is not Kind.LIST:
            return node
        return self._fill(_SLICED, A=node.child(tree.RANGE), B=node.with_child(tree.RANGE, self.parse("__range")))

    def _fill(self, template: str, **holes: Node) -> Node:
        return fill(self.parse(template), **holes)


class Spiller(Rewriter):
    """Has Python run each long loop in chunks. What crosses over is JSON, so timestamps come back as text."""

    def __init__(self, root: Node, parse: Callable[[str], Node]) -> None:
        self.loops: list[Node] = []  # each loop over `__range`, for `@chunks` to run by its index
        super().__init__(root, parse)

    def _loop(self, node: Node, written: Node, bound: frozenset[str]) -> Node:
        initial = node.child(tree.INITIAL)
        if initial.kind is not Kind.LIST and not initial.has(tree.BOOL):
            return node  # only map, filter, all and exists can be split
        loop = node.with_child(tree.RANGE, self.parse("__range"))
        free = sorted({read.variable for read in reads(loop)} & bound)
        outer = self.parse("{" + ", ".join(f"'{name}': {name}" for name in free) + "}").map(self._unwrap_members)
        self.loops.append(reduce(lambda body, name: self._fill(_REBIND.replace("NAME", name), __hole=body), free, loop))
        chunk = _CHUNKS[min(_levels(written.child(tree.STEP)), len(_CHUNKS) - 1)]
        chunked = f"__call('@chunks', [{len(self.loops) - 1}, {chunk}, __range, D, C])"
        template = f"cel.bind(__range, A, size(__range) > {chunk} ? {chunked} : B)"
        return self._fill(template, A=node.child(tree.RANGE), B=loop, C=outer, D=initial)


def iterates(node: Node) -> bool:
    return node.kind is Kind.LOOP and not node.text(tree.ITEM).startswith("#")  # `cel.bind` is a loop over nothing


def _levels(node: Node) -> int:
    inner = (_levels(child) + (iterates(node) and number == tree.STEP) for number, child in node.subtrees)
    return max(inner, default=0)
