"""Where in its Python file a block or an attribute was written."""

import ast
import inspect
import linecache
from dataclasses import dataclass, field
from itertools import islice
from types import CodeType

from workflows.language.problems import Path
from workflows.language.reading.source import Place

Stack = tuple[tuple[CodeType, int], ...]  # innermost first: code, and the offset of the instruction that it was running


def current_stack() -> Stack:
    """The call stack up to the running module. It keeps no frame alive, and is cheap to take."""
    stack, frame = [], inspect.currentframe()
    while frame:
        stack.append((frame.f_code, frame.f_lasti))
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back
    return tuple(stack)


@dataclass(frozen=True, eq=False)
class Written:
    """An object that remembers where in the source it was created."""

    _stack: Stack = field(default_factory=current_stack, init=False, repr=False)


class File:
    def __init__(self, name: str) -> None:
        self.name = name
        self.lines = linecache.getlines(name)
        try:
            nodes = list(ast.walk(ast.parse("".join(self.lines))))
        except SyntaxError:  # edited since it was imported
            nodes = []
        self.calls = {(node.end_lineno, node.end_col_offset): node for node in nodes if isinstance(node, ast.Call)}
        self.classes = {node.lineno: node for node in nodes if isinstance(node, ast.ClassDef)}

    def in_call(self, written: Written, path: Path) -> Place | None:
        """The place of an argument, or of the call. For a block made in another file, that of the call to there."""
        position = self._position(written._stack)
        if position is None:
            return None
        line, end_line, _, end_column = position
        call = self.calls.get((end_line, end_column))
        if call is None:
            return line or 1, 1
        named = dict(zip(getattr(written, "__match_args__", ()), call.args, strict=False))
        if not ast.unparse(call.func).endswith(type(written).__name__):
            named = {}  # a function that makes the block, whose arguments come in its own order
        return self._within(call, named | {word.arg: word.value for word in call.keywords}, path)

    def in_class(self, stack: Stack, path: Path) -> Place | None:
        """The place of an attribute, or of the class."""
        position = self._position(stack)
        if position is None:
            return None
        statement = self.classes.get(position[0] or 1)
        if statement is None:
            return position[0] or 1, 1
        named: dict[object, ast.expr] = {
            ast.unparse(line.targets[0] if isinstance(line, ast.Assign) else line.target): line.value
            for line in statement.body
            if isinstance(line, ast.Assign | ast.AnnAssign) and line.value
        }
        return self._within(statement, named, path)

    def _position(self, stack: Stack) -> tuple[int | None, int | None, int | None, int | None] | None:
        ours = (islice(code.co_positions(), at // 2, None) for code, at in stack if code.co_filename == self.name)
        return next(next(ours, iter(())), None)

    def _within(self, node: ast.expr | ast.stmt, members: dict[object, ast.expr], path: Path) -> Place:
        for part in path:
            if part not in members:
                break
            node = members[part]
            members = _members(node)
        return node.lineno, len(self.lines[node.lineno - 1].encode()[: node.col_offset].decode()) + 1


def _members(node: ast.expr) -> dict[object, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
    if isinstance(node, ast.List | ast.Tuple) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return dict(enumerate(node.elts))
    return {word.arg: word.value for word in node.keywords} if isinstance(node, ast.Call) else {}
