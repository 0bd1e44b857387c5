"""Rewrites what the runtime would work out in binary, so that `calculation` and `formatting` do it in decimal.

Operations that feed one another become one call. Where only the data can tell whether a double is involved, the tree
asks first, so that integers, text, lists and times never leave the runtime.
"""

import re
from collections.abc import Callable, Container, Iterator

from workflows.language import numbers
from workflows.language.expressions import tree
from workflows.language.expressions.calculation import COMPARISONS
from workflows.language.expressions.reads import direct_read
from workflows.language.expressions.tree import Kind, Node, fill, listed

_NATIVE = ("_+_", "_-_", "_*_", "_%_", "-_")  # the runtime is right unless an operand is a double
_MATH = ("abs", "ceil", "floor", "round", "trunc")
_ADDED = {"sum": (1,), "round": (1, 2, 3), "div": (2,)}
_GIVE_NO_NUMBER = ("type", "string", "timestamp", "duration", "bytes", "bool")
_SORT_BY = "@sortByAssociatedKeys"
_IS_DOUBLE = "type(X) == double"
# Doubles are in the order of their decimals. Only an integer beyond 2^53 is compared with one inexactly.
_IS_HUGE = "type(X) == double && math.abs(X) >= 9e15"
_HOLDS_NUMBERS = "type(__a) == list && size(__a) > 1 && type(__a[0]) in [int, double]"
_CONVERSIONS = {
    "int": "type(__a) == double ? __call('@formula', ['. int:1', [__a]]) : int(__a)",
    "double": "type(__a) in [int, uint, string] ? __call('@double', [__a]) : double(__a)",
    "string": "type(__a) == double ? __call('@string', [__a]) : string(__a)",
}
_TOKEN = re.compile(
    r"""[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')|//[^\n]*"""
    r"""|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"""|(?P<double>[0-9]*+\.[0-9]++(?:[eE][-+]?[0-9]+)?|[0-9]++[eE][-+]?[0-9]+)|[bB](?=[rR]["'])|\w+""",
    re.DOTALL,
)


class Arithmetic:
    def __init__(
        self,
        parse: Callable[[str], Node],
        replaced: Container[str],
        rewrite: Callable[[Node], Node],
        unwrap: Callable[[Node], Node],
    ) -> None:
        """`replaced` names users' functions. `rewrite` is for any operand, and `unwrap` for one that reaches Python."""
        self._parse, self._replaced, self._rewrite, self._unwrap = parse, replaced, rewrite, unwrap

    def rewritten(self, node: Node) -> Node | None:
        """Returns the node with its arithmetic done in decimal, or None if it has none."""
        name, arguments = node.function, node.children(tree.ARGUMENTS)
        if name in COMPARISONS or self._operation(node):
            return self._formula(node)
        if not (target := node.children(tree.TARGET)):
            if name in _CONVERSIONS and len(arguments) == 1:
                return self._fill(f"cel.bind(__a, A, {_CONVERSIONS[name]})", A=arguments[0])
        elif name == "format" and len(arguments) == 1:
            template = "cel.bind(__a, __call('@format', [A, B]), __a[0].format(__a[1]))"
            return self._fill(template, A=target[0], B=arguments[0])
        elif name == _SORT_BY and len(arguments) == 1:  # the runtime refuses to sort integers among doubles
            keys = self._fill(f"cel.bind(__a, A, {_HOLDS_NUMBERS} ? __call('@ranks', [__a]) : __a)", A=arguments[0])
            return node.with_child(tree.TARGET, self._rewrite(target[0])).with_child(tree.ARGUMENTS, keys)
        elif name == "sort" and not arguments:
            operands = (tree.TARGET, self._parse("__a")), (tree.ARGUMENTS, self._parse("__call('@ranks', [__a])"))
            either = self._parse(f"cel.bind(__a, A, {_HOLDS_NUMBERS} ? B : __a.sort())")
            return fill(either, A=self._rewrite(target[0]), B=tree.call(_SORT_BY, *operands))
        return None

    def _operation(self, node: Node) -> str | None:
        name, arguments = node.function, node.children(tree.ARGUMENTS)
        if target := node.children(tree.TARGET):
            return f"math.{name}" if name in _MATH and target[0].ident == "math" and len(arguments) == 1 else None
        if name in _NATIVE or name == "_/_":
            return None if any(map(_is_no_number, arguments)) else name
        if name == "int":  # of text or a timestamp, it is the runtime's to do
            return name if len(arguments) == 1 and self._is_number(arguments[0]) else None
        return name if len(arguments) in _ADDED.get(name or "", ()) and name not in self._replaced else None

    def _is_number(self, node: Node) -> bool:
        if (name := self._operation(node)) in ("_+_", "_-_"):
            return any(map(self._is_number, node.children(tree.ARGUMENTS)))
        return name is not None or (node.kind is Kind.CONSTANT and not _is_no_number(node))

    def _formula(self, root: Node) -> Node | None:
        words: list[str] = []
        operands: list[Node] = []

        def flatten(node: Node, name: str | None) -> Node:
            """Gives the node as it was, with its operands read from `__n`."""
            if name is None:
                words.append(".")
                operands.append(node)
                return node if node.kind is Kind.CONSTANT else self._parse(f"__n[{len(operands) - 1}]")
            subtrees = tuple(
                (number, flatten(child, self._operation(child)) if number == tree.ARGUMENTS else child)
                for number, child in node.subtrees
            )
            words.append(f"{name}:{len(node.children(tree.ARGUMENTS))}")
            return Node(node.kind, node.fields, subtrees)

        native = flatten(root, self._operation(root) or root.function)
        computed = {word[:-2] for word in words} - {"", *COMPARISONS}
        if not computed and any(_is_no_number(each) or _is_small(each) for each in operands):
            return None
        given, call = list(map(self._rewrite, operands)), f"__call('@formula', ['{' '.join(words)}', D])"
        if computed - set(_NATIVE) or any(each.kind is Kind.CONSTANT and each.has(tree.DOUBLE) for each in operands):
            return fill(self._parse(call), D=listed(map(self._unwrap, given)))
        named = [self._parse(f"__n[{at}]") for at in range(len(operands))]
        test = self._parse(_IS_DOUBLE if computed else _IS_HUGE)
        tests = [
            fill(test, X=name) for name, each in zip(named, operands, strict=True) if each.kind is not Kind.CONSTANT
        ]
        template = self._parse(f"cel.bind(__n, A, B ? {call} : C)")
        return fill(template, A=listed(given), B=self._any(tests), C=native, D=listed(map(self._unwrap, named)))

    def _any(self, tests: list[Node]) -> Node:
        """Joins conditions with `||`, as a balanced tree, since the runtime loads only so many levels."""
        if len(tests) < 2:
            return tests[0] if tests else self._parse("false")
        half = len(tests) // 2
        return fill(self._parse("A || B"), A=self._any(tests[:half]), B=self._any(tests[half:]))

    def _fill(self, template: str, **holes: Node) -> Node:
        return fill(self._parse(template), **{name: self._unwrap(self._rewrite(node)) for name, node in holes.items()})


def _is_no_number(node: Node) -> bool:
    if node.kind is Kind.CONSTANT:
        return not (node.has(tree.INT) or node.has(tree.UINT) or node.has(tree.DOUBLE))
    if node.function in ("_+_", "_-_"):
        return any(map(_is_no_number, node.children(tree.ARGUMENTS)))
    return node.kind in (Kind.LIST, Kind.MAP) or node.function in _GIVE_NO_NUMBER


def _is_small(node: Node) -> bool:
    if node.kind is not Kind.CONSTANT:
        return node.function == "size"
    number, value = node.fields[0]
    return bool(abs(value) < 9e15 if number == tree.DOUBLE else 0 <= value < 2**49)


def inexact_literals(source: str) -> Iterator[str]:
    """Finds the number literals that the parser has rounded. The tree no longer has their digits."""
    found = (token["double"] for token in _TOKEN.finditer(source))
    return (text for text in found if text and not isinstance(numbers.read(text), float))


def may_divide_integers(root: Node, input_is_double: Callable[[str], bool]) -> bool:
    """Whether a `/` may get two integers. `input_is_double` tells whether an input's key is always a double."""
    divisions = [node for node in root.walk() if node.function == "_/_"]
    hidden = any(
        node.kind is Kind.LOOP and "input" in (node.text(tree.ITEM), node.text(tree.ACCUMULATOR))
        for node in root.walk()
    )

    def is_double(node: Node) -> bool:
        if node.function in (*_NATIVE, "_/_"):
            return any(map(is_double, node.children(tree.ARGUMENTS)))
        if (read := direct_read(node)) and read.variable == "input" and read.key is not None:
            return not hidden and input_is_double(read.key)
        return node.function == "double" or (node.kind is Kind.CONSTANT and node.has(tree.DOUBLE))

    return not all(map(is_double, divisions))
