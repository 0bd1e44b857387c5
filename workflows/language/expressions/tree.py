"""A parsed expression as a tree. The CEL runtime offers it only as protobuf bytes (`cel/expr/syntax.proto`)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

_PARSED_EXPR = b"type.googleapis.com/cel.expr.ParsedExpr"
_VARINT, _FIXED_64, _BYTES, _FIXED_32 = 0, 1, 2, 5
_ID = 2


class Kind(IntEnum):
    """The field numbers of `Expr.expr_kind`. ENTRY is one entry of a map literal, which is no `Expr`."""

    ENTRY = 0
    CONSTANT = 3
    IDENT = 4
    SELECT = 5
    CALL = 6
    LIST = 7
    MAP = 8
    LOOP = 9


# Field numbers inside each kind's message.
NAME = 1
OPERAND, FIELD, TEST_ONLY = 1, 2, 3
TARGET, FUNCTION, ARGUMENTS = 1, 2, 3
ELEMENTS, OPTIONAL_ELEMENTS = 1, 2
OPTIONAL_ENTRY = 5
ITEM, RANGE, ACCUMULATOR, INITIAL, CONDITION, STEP, RESULT = range(1, 8)
BOOL, INT, UINT, DOUBLE, STRING, BYTES = range(2, 8)
MESSAGE = 1

_SUBTREES = {
    Kind.SELECT: {OPERAND},
    Kind.CALL: {TARGET, ARGUMENTS},
    Kind.LIST: {ELEMENTS},
    Kind.MAP: {2},
    Kind.ENTRY: {3, 4},
    Kind.LOOP: {RANGE, INITIAL, CONDITION, STEP, RESULT},
}

Field = tuple[int, int, bytes]  # number, wire type, content


@dataclass(frozen=True)
class Node:
    kind: Kind
    fields: tuple[Field, ...] = ()
    subtrees: tuple[tuple[int, "Node"], ...] = ()

    def has(self, number: int) -> bool:
        return any(field[0] == number for field in self.fields)

    def text(self, number: int) -> str:
        return next((content.decode() for found, _, content in self.fields if found == number), "")

    def children(self, number: int) -> list["Node"]:
        return [child for found, child in self.subtrees if found == number]

    def child(self, number: int) -> "Node":
        return self.children(number)[0]

    def with_child(self, number: int, child: "Node") -> "Node":
        return Node(self.kind, self.fields, tuple((n, child if n == number else old) for n, old in self.subtrees))

    def map(self, change: Callable[["Node"], "Node"]) -> "Node":
        return Node(self.kind, self.fields, tuple((number, change(child)) for number, child in self.subtrees))

    def optional_places(self) -> set[int]:
        """Which subtrees of a list or a map's entry are written with a leading `?`."""
        if self.kind is Kind.ENTRY:
            return {1} if self.has(OPTIONAL_ENTRY) else set()
        packed = b"".join(content for number, _, content in self.fields if number == OPTIONAL_ELEMENTS)
        places, at = set(), 0
        while at < len(packed):
            place, at = _read_varint(packed, at)
            places.add(place)
        return places

    def walk(self) -> Iterator["Node"]:
        yield self
        for _, child in self.subtrees:
            yield from child.walk()

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for _, child in self.subtrees), default=0)

    @property
    def ident(self) -> str | None:
        return self.text(NAME).removeprefix(".") if self.kind is Kind.IDENT else None

    @property
    def function(self) -> str | None:
        return self.text(FUNCTION) if self.kind is Kind.CALL else None

    @property
    def string(self) -> str | None:
        return self.text(STRING) if self.kind is Kind.CONSTANT and self.has(STRING) else None


def fill(template: Node, **holes: Node) -> Node:
    def filled(node: Node) -> Node:
        return holes[node.ident] if node.ident in holes else node.map(filled)

    return filled(template)


def call(function: str, *operands: tuple[int, Node]) -> Node:
    """For a function whose name cannot be written."""
    return Node(Kind.CALL, ((FUNCTION, _BYTES, function.encode()),), operands)


def decode(serialized: bytes) -> Node:
    return _expression(_only(_only(serialized, 2), 2))  # Any.value, then ParsedExpr.expr


def encode(tree: Node) -> bytes:
    return _wrap(1, _PARSED_EXPR) + _wrap(2, _wrap(2, _write(tree, count(1))))


def _expression(message: bytes) -> Node:
    number, _, content = next(field for field in _read(message) if field[0] != _ID)
    return _node(Kind(number), content)


def _node(kind: Kind, message: bytes) -> Node:
    nested, fields = _SUBTREES.get(kind, set()), list(_read(message))
    subtrees = tuple(
        (number, _node(Kind.ENTRY, content) if kind is Kind.MAP else _expression(content))
        for number, _, content in fields
        if number in nested
    )
    return Node(kind, tuple(field for field in fields if field[0] not in nested), subtrees)


def _write(node: Node, ids: Iterator[int]) -> bytes:
    body = b"".join(
        _wrap(number, content) if wire == _BYTES else _varint(number << 3 | wire) + content
        for number, wire, content in node.fields
    ) + b"".join(_wrap(number, _write(child, ids)) for number, child in node.subtrees)
    return body if node.kind is Kind.ENTRY else _varint(_ID << 3) + _varint(next(ids)) + _wrap(node.kind, body)


def _only(message: bytes, number: int) -> bytes:
    return next(content for found, _, content in _read(message) if found == number)


def _read(message: bytes) -> Iterator[Field]:
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        wire = tag & 7
        if wire == _BYTES:
            length, at = _read_varint(message, at)
        elif wire == _VARINT:
            length = _read_varint(message, at)[1] - at
        else:
            length = {_FIXED_64: 8, _FIXED_32: 4}[wire]
        yield tag >> 3, wire, message[at : at + length]
        at += length


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] & 0x80:
        value, shift, at = value | (message[at] & 0x7F) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _wrap(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | _BYTES) + _varint(len(content)) + content
