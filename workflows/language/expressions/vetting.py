"""Refuses what would crash the runtime, or keep its type checker busy for ever."""

from workflows.language.expressions import tree
from workflows.language.expressions.library import CelError
from workflows.language.expressions.tree import Kind, Node

_LARGEST_TYPE = 500


def vet(root: Node) -> None:
    nodes = list(root.walk())
    for node in nodes:
        if node.kind is Kind.MAP and node.text(tree.MESSAGE):
            raise CelError("it builds a protobuf message, and there is only JSON here")
        if node.function and node.function.lstrip(".").startswith("__"):
            raise CelError(f"there is no function `{node.function}`")
    if any(node.function == "format" for node in nodes) and not all(map(_is_text, nodes)):
        raise CelError("it could format bytes that are not UTF-8 into text")
    _type_size(root, {})


def _is_text(node: Node) -> bool:
    written = b"".join(value for number, value in node.fields if number == tree.BYTES)
    return node.kind is not Kind.CONSTANT or written.decode(errors="replace").encode() == written


def _type_size(node: Node, named: dict[str, int]) -> int:
    """An upper bound on the size of the node's type. Each `map(x, {x: x})` doubles it."""
    if node.kind is Kind.IDENT:
        return named.get(node.ident or "", 1)
    if node.kind is Kind.LOOP:
        item, initial = (_type_size(node.child(number), named) for number in (tree.RANGE, tree.INITIAL))
        inside = named | {node.text(tree.ITEM): item, node.text(tree.ACCUMULATOR): initial}
        return max(_type_size(node.child(number), inside) for number in (tree.STEP, tree.RESULT))
    inner = [_type_size(child, named) for _, child in node.subtrees]
    size = sum(inner) if node.kind is Kind.ENTRY else 1 + max(inner, default=0)
    if size > _LARGEST_TYPE:
        raise CelError("its value is nested too intricately")
    return size
