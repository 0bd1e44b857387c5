"""What an expression reads. The validator checks it, and evaluation converts nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass

from workflows.language.expressions import tree
from workflows.language.expressions.tree import Kind, Node

_OPTIONAL_ACCESS = ("_?._", "_[?_]")


@dataclass(frozen=True)
class Read:
    variable: str
    key: str | None = None  # None: the whole variable
    asks: bool = False  # through `has` or `.?`, where a missing key is no error


def reads(node: Node, bound: frozenset[str] = frozenset()) -> Iterator[Read]:
    if read := direct_read(node):
        if read.variable not in bound:
            yield read
        return
    for number, child in node.subtrees:
        inside_loop = node.kind is Kind.LOOP and number not in (tree.RANGE, tree.INITIAL)
        yield from reads(child, bound | {node.text(tree.ITEM), node.text(tree.ACCUMULATOR)} if inside_loop else bound)


def direct_read(node: Node) -> Read | None:
    """Returns the read, if the node is `x`, `x.key`, `x["key"]`, `x.?key` or `has(x.key)`."""
    if node.ident:
        return Read(node.ident)
    if node.kind is Kind.SELECT and (variable := node.child(tree.OPERAND).ident):
        return Read(variable, node.text(tree.FIELD), asks=node.has(tree.TEST_ONLY))
    if node.function in ("_[_]", *_OPTIONAL_ACCESS):
        container, key = node.children(tree.ARGUMENTS)
        if container.ident and key.string is not None:
            return Read(container.ident, key.string, asks=node.function in _OPTIONAL_ACCESS)
    return None


def compared_texts(root: Node, read: Read) -> Iterator[str]:
    """The string literals that `read` is compared with, by `==`, `!=` or `in`."""
    for node in root.walk():
        if node.function in ("_==_", "_!=_", "@in"):
            left, right = node.children(tree.ARGUMENTS)
            for subject, other in ((left, right), (right, left)):
                if direct_read(subject) == read:
                    candidates = other.children(tree.ELEMENTS) if other.kind is Kind.LIST else [other]
                    yield from (found.string for found in candidates if found.string is not None)
