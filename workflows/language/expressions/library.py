"""The CEL runtime, behind the few operations that Stepwell needs."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import (  # type: ignore[import-untyped]
    ext_bindings,
    ext_lists,
    ext_math,
    ext_optional,
    ext_strings,
)

from workflows.language.expressions import tree
from workflows.language.expressions.tree import Node

VARIABLES: tuple[str, ...] = ("input", "state", "now", "run", "result", "error", "results", "item", "index", "original")
VARIABLES += ("args", "event", "scheduled_at", "lookup", "data", "row")
Program: TypeAlias = cel.Expression

_T = cel.Type
_MIXED = ([_T.INT, _T.DOUBLE], [_T.DOUBLE, _T.INT])
_OPERATOR = re.compile(r"_?([-+*/%<>=!&|]+)_(?=\()")


class CelError(Exception):
    """One or more complaints from the CEL runtime, in plain words."""


class TooManyIterations(CelError):
    pass


def _declare(name: str, signatures: Iterable[list[cel.Type]], returns: cel.Type, impl: Any = None) -> cel.FunctionDecl:
    overloads = [
        cel.Overload(f"stepwell{name}{number}", returns, parameters, impl=impl)
        for number, parameters in enumerate(signatures)
    ]
    return cel.FunctionDecl(name, overloads)


def _environment(functions: list[cel.FunctionDecl]) -> cel.Env:
    return cel.NewEnv(
        variables={**dict.fromkeys(VARIABLES, _T.DYN), "now": _T.TIMESTAMP, "scheduled_at": _T.TIMESTAMP},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_math.ExtMath(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
            cel.CelExtension("stepwell", functions),
        ],
    )


class Runtime:
    """Runs unchecked trees, in which `__call(name, [arguments])`, `__call_time`, `__open` and `__pay` reach Python."""

    def __init__(
        self,
        call: Callable[[str, list[Any]], Any],
        is_open: Callable[[], bool],
        pay: Callable[[str, list[Any], int], bool],
    ) -> None:
        signature = [[_T.STRING, _T.LIST]]
        self._env = _environment(
            [
                _declare("__call", signature, _T.DYN, call),
                _declare("__call_time", signature, _T.TIMESTAMP, call),
                _declare("__open", [[]], _T.BOOL, is_open),
                _declare("__pay", [[_T.STRING, _T.LIST, _T.INT]], _T.BOOL, pay),
            ]
        )

    def parse(self, source: str) -> Node:
        try:
            program = self._env.compile(source, disable_check=True)
        except RuntimeError as error:
            raise CelError(_complaints(error)[0]) from None
        return tree.decode(program.serialize())

    def load(self, root: Node) -> Program:
        try:
            return self._env.deserialize(tree.encode(root))
        except RuntimeError:
            raise CelError("it is nested too deeply") from None


def run(program: Program, variables: Mapping[str, Any]) -> Any:
    try:
        value = program.eval(data=variables)
        plain = value.plain_value()
    except (RuntimeError, ValueError, OverflowError) as error:
        if "Iteration budget exceeded" in str(error):
            raise TooManyIterations("a loop that cannot be split visits more than 10,000 items") from None
        raise CelError(_complaints(error)[0]) from None
    except SystemError:  # how the runtime reports a member of a list or map that Python has no type for
        raise CelError("its value is not JSON data") from None
    if value.type() == _T.ERROR:  # most errors are returned, not raised
        raise CelError(_complaints(plain)[0])
    return plain


def check(source: str, arities: Mapping[str, tuple[int, ...]]) -> tuple[str, list[str]]:
    """Type-checks the tree. Returns the result's type, and the checker's complaints."""
    try:
        return _checker(tuple(arities.items())).compile(source).return_type().name(), []
    except RuntimeError as error:
        return "DYN", _complaints(error)


@lru_cache(maxsize=1)
def _checker(arities: tuple[tuple[str, tuple[int, ...]], ...]) -> cel.Env:
    comparisons = [_declare(name, _MIXED, _T.BOOL) for name in ("_<_", "_<=_", "_>_", "_>=_")]
    added = [_declare(name, ([_T.DYN] * count for count in counts), _T.DYN) for name, counts in arities]
    arithmetic = [_declare(name, _MIXED, _T.DOUBLE) for name in ("_+_", "_-_", "_*_", "_/_")]
    arithmetic += [_declare("_%_", [*_MIXED, [_T.DOUBLE, _T.DOUBLE]], _T.DOUBLE)]
    arithmetic += [_declare(f"math.{name}", [[_T.INT]], _T.INT) for name in ("ceil", "floor", "round", "trunc")]
    return _environment(comparisons + arithmetic + added)


def _complaints(error: object) -> list[str]:
    text = str(error)
    found = re.findall(r"ERROR: <input>:-?\d+:-?\d+: (.*)", text) or [re.sub(r"^[A-Z_]+: ", "", text)]
    return [_plain(re.sub(r" \[[A-Z_]+\]$", "", line)) for line in found]


def _plain(complaint: str) -> str:
    complaint = complaint.replace("Key not found in map : ", "there is no key ")
    complaint = complaint.replace("Applying SELECT to non-message type", "it reads a key of something that has no keys")
    complaint = complaint.replace("integer type, got double", "a whole number. To drop a remainder, use `div(a, b)`")
    complaint = re.sub(r"Expression recursion limit exceeded.*", "it is nested more than 32 deep", complaint)
    return _OPERATOR.sub(r"\1", complaint.replace("No matching overloads found : ", "the types do not fit: "))
