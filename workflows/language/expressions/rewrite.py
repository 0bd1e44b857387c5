"""Turns the tree that an author wrote into the one that runs.

Added functions become calls to Python, except those that must hand any CEL value back untouched. Loops get two repairs:
a map's keys are sorted, since their order varies by process and a run must replay the same way; and a long list is
taken in chunks, since the runtime's `map` needs quadratic memory and stops at 10,000 iterations. An optional value
that would reach Python, which ends the process, becomes its value or null first.
"""

from collections.abc import Callable, Container
from functools import reduce

from workflows.language.expressions import tree
from workflows.language.expressions.reads import reads
from workflows.language.expressions.tree import Kind, Node

CHUNK = 200
NATIVE_ARITIES = {"coalesce": (2, 3, 4, 5), "first": (1,)}

_COALESCE = "cel.bind(__a, A, __a != null ? __a : B)"
_UNWRAP = "cel.bind(__a, A, type(__a) == type(optional.none()) ? __a.orValue(null) : __a)"
_MAKES_OPTIONAL = {"_?._", "_[?_]", "of", "ofNonZeroValue", "none", "first", "last"}
_REBIND = """cel.bind(NAME, has(__outer.NAME.timestamp) ? timestamp(__outer.NAME.timestamp)
    : has(__outer.NAME.duration) ? duration(__outer.NAME.duration) : __outer.NAME.value, __hole)"""
_FIRST = "cel.bind(__a, A, size(__a) > 0 ? __a[0] : null)"
_SORTED = "cel.bind(__a, A, type(__a) == map ? __call('@keys', [__a]) : __a)"


class Rewriter:
    def __init__(self, root: Node, parse: Callable[[str], Node], functions: Container[str]) -> None:
        self.parse, self.functions = parse, functions
        self.has_optionals = any(node.function in _MAKES_OPTIONAL for node in root.walk())
        self.loops: list[Node] = []  # each loop over `__range`, for `@chunks` to run by its index
        self.root = self._unwrap(self._rewrite(root, frozenset()))

    def _rewrite(self, node: Node, bound: frozenset[str]) -> Node:
        names = {node.text(tree.ITEM), node.text(tree.ACCUMULATOR)} if node.kind is Kind.LOOP else set()
        node = Node(
            node.kind,
            node.fields,
            tuple(
                (number, self._rewrite(child, bound if number in (tree.RANGE, tree.INITIAL) else bound | names))
                for number, child in node.subtrees
            ),
        )
        if node.kind is Kind.LOOP and not node.text(tree.ITEM).startswith("#"):  # `cel.bind` is a loop over nothing
            return self._loop(node, bound)
        if node.function and not node.children(tree.TARGET):
            return self._call(node, node.function)
        if node.kind in (Kind.LIST, Kind.ENTRY):
            return self._unwrap_members(node)
        return node

    def _unwrap_members(self, node: Node) -> Node:
        """Members marked `?` are left out by the runtime when they are empty, and stay as they are."""
        marked = node.optional_places()
        members = [
            (number, child if at in marked else self._unwrap(child)) for at, (number, child) in enumerate(node.subtrees)
        ]
        return Node(node.kind, node.fields, tuple(members))

    def _unwrap(self, node: Node) -> Node:
        plain = (
            not self.has_optionals or node.kind in (Kind.CONSTANT, Kind.LIST, Kind.MAP) or node.function == "orValue"
        )
        return node if plain else self._fill(_UNWRAP, A=node)

    def _call(self, node: Node, name: str) -> Node:
        if name not in self.functions:
            return node
        arguments = [self._unwrap(argument) for argument in node.children(tree.ARGUMENTS)]
        if name == "coalesce" and arguments:
            return reduce(lambda a, b: self._fill(_COALESCE, A=a, B=b), arguments)
        if name == "first" and len(arguments) == 1:
            return self._fill(_FIRST, A=arguments[0])
        listed = Node(Kind.LIST, subtrees=tuple((tree.ELEMENTS, argument) for argument in arguments))
        return self._fill(f"{'__call_time' if name == 'add_time' else '__call'}('{name}', A)", A=listed)

    def _loop(self, node: Node, bound: frozenset[str]) -> Node:
        items = self._fill(_SORTED, A=node.child(tree.RANGE))
        loop = node.with_child(tree.RANGE, self.parse("__range"))
        initial = node.child(tree.INITIAL)
        if initial.kind is not Kind.LIST and not initial.has(
            tree.BOOL
        ):  # only map, filter, all and exists can be split
            return node.with_child(tree.RANGE, items)
        free = sorted({read.variable for read in reads(loop)} & bound)
        outer = self.parse("{" + ", ".join(f"'{name}': {name}" for name in free) + "}").map(self._unwrap_members)
        self.loops.append(reduce(lambda body, name: self._fill(_REBIND.replace("NAME", name), __hole=body), free, loop))
        chunked = f"__call('@chunks', [{len(self.loops) - 1}, __range, D, C])"
        template = f"cel.bind(__range, A, type(__range) == list && size(__range) > {CHUNK} ? {chunked} : B)"
        return self._fill(template, A=items, B=loop, C=outer, D=initial)

    def _fill(self, template: str, **holes: Node) -> Node:
        def fill(node: Node) -> Node:
            return holes[node.ident] if node.ident in holes else node.map(fill)

        return fill(self.parse(template))
