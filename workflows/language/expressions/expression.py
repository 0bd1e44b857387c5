"""Compiling, checking and evaluating one expression."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any

from workflows.language import data
from workflows.language.business_time import Calendar, add_time
from workflows.language.data import Json, JsonObject
from workflows.language.durations import duration_text, parse_timestamp
from workflows.language.expressions import library, tree
from workflows.language.expressions.functions import ARITIES, FUNCTIONS
from workflows.language.expressions.library import CelError, Program, TooManyIterations
from workflows.language.expressions.reads import Read, reads
from workflows.language.expressions.rewrite import Rewriter, Spiller, needs_rewriting
from workflows.language.problems import Invalid, did_you_mean, printable

_MOST_ITEMS = 1_000_000  # that the long loops of one evaluation may visit together
_MAY_MIX_TYPES = re.compile(
    r"no matching overload for '(_\?_:_|_==_|_!=_|@in|orValue)'|'_\+_' applied to '\(list.*, list"
)

_Keys = dict[str, set[str | None]]  # what is read of each variable; None is all of it


class ExpressionError(Exception):
    """An expression, or the value that it gave, cannot be used."""


@dataclass(frozen=True)
class Scope:
    variables: JsonObject
    calendar: Calendar = field(default_factory=Calendar)


@dataclass(frozen=True)
class Expression:
    source: str
    tree: tree.Node
    reads: frozenset[Read]
    _keys: _Keys
    _program: Program

    def evaluate(self, scope: Scope) -> Json:
        token = _evaluation.set(_Evaluation(self, scope))
        try:
            value = _as_json(self._run(_needed(scope.variables, self._keys)))
            data.check(value)
        except (CelError, Invalid) as error:
            cause = printable(str(error), 500).rstrip(".")
            raise ExpressionError(f"`{printable(self.source, 200)}` failed: {cause}.") from None
        finally:
            _evaluation.reset(token)
        return value

    def _run(self, variables: JsonObject) -> Any:
        try:
            return library.run(self._program, variables)
        except TooManyIterations:
            return library.run(self._spilled[0], variables)

    @cached_property
    def _spilled(self) -> tuple[Program, list[tuple[Program, _Keys]]]:
        return _spill(self.tree)


@dataclass
class _Evaluation:
    """What the functions that CEL calls back need to know."""

    expression: Expression
    scope: Scope
    items: int = 0

    def run_in_chunks(self, number: int, chunk: int, items: list[Any], initial: Json, outer: JsonObject) -> Any:
        self.items += len(items)
        if self.items > _MOST_ITEMS:
            raise CelError(f"its loops visit more than {_MOST_ITEMS:,} items")
        # Only `now` can enter the runtime as a timestamp, so the loop's program rebuilds the others from their text.
        tags = {datetime: "timestamp", timedelta: "duration"}
        tagged = {name: {tags.get(type(value), "value"): _as_json(value)} for name, value in outer.items()}
        program, keys = self.expression._spilled[1][number]
        variables = {**_needed(self.scope.variables, keys), "__outer": tagged}
        parts = (
            library.run(program, {**variables, "__range": _as_json(items[start : start + chunk])})
            for start in range(0, len(items), chunk)
        )
        if initial == []:
            return [_as_json(item) for part in parts for item in part]
        return all(parts) if initial else any(parts)


_evaluation: ContextVar[_Evaluation] = ContextVar("evaluation")


def _call(name: str, arguments: list[Any]) -> Any:
    if name == "@keys":
        if not isinstance(arguments[0], dict):
            raise CelError(f"it loops over {data.type_name(_as_json(arguments[0]))}, which is not a list or an object")
        return sorted(arguments[0], key=lambda key: (type(key).__name__, key))
    if name == "@chunks":
        return _evaluation.get().run_in_chunks(*arguments)
    try:
        if name == "add_time":
            start, duration = _as_json(arguments)
            return add_time(_evaluation.get().scope.calendar, parse_timestamp(start), duration)
        value = _as_json(FUNCTIONS[name](*_as_json(arguments)))
        data.check(value)
    except Exception as error:  # a user's function may raise anything
        raise CelError(f"{name}(): {printable(str(error))}") from None
    return value


_runtime = library.Runtime(_call)


@lru_cache(maxsize=1_000)
def _parse_template(source: str) -> tree.Node:
    return _runtime.compile(source)[0]


def compile_expression(source: str) -> Expression:
    return _compile(source.strip(), len(ARITIES))  # a function that is registered later changes what a call means


@lru_cache(maxsize=20_000)
def _compile(source: str, _known_functions: int) -> Expression:
    try:
        root, program = _runtime.compile(source)
        if needs_rewriting(root, ARITIES):
            program = _rewritten(root)
    except CelError as error:
        raise ExpressionError(f"`{printable(source, 200)}` does not compile: {printable(str(error), 300)}.") from None
    found = frozenset(reads(root))
    return Expression(source, root, found, _keys(found), program)


def _rewritten(root: tree.Node) -> Program:
    try:
        return _runtime.load(Rewriter(root, _parse_template, ARITIES).root)
    except CelError:  # slicing nests more deeply than spilling does
        return _spill(root)[0]


def _spill(root: tree.Node) -> tuple[Program, list[tuple[Program, _Keys]]]:
    spiller = Spiller(root, _parse_template, ARITIES)
    return _runtime.load(spiller.root), [(_runtime.load(loop), _keys(reads(loop))) for loop in spiller.loops]


def _keys(found: Iterable[Read]) -> _Keys:
    keys: _Keys = {}
    for read in found:
        keys.setdefault(read.variable, set()).add(read.key)
    return keys


def lint(expression: Expression, variables: Collection[str], *, condition: bool) -> Iterator[str]:
    """Why the expression would always fail where only `variables` exist."""
    quoted = f"`{printable(expression.source, 200)}`"
    for name in sorted({read.variable for read in expression.reads} & set(library.VARIABLES) - set(variables)):
        yield f"{quoted} uses `{name}`, which does not exist here. Here there are: {', '.join(variables)}."
    result, complaints = library.check(expression.source, ARITIES)
    for complaint in dict.fromkeys(complaints):
        if unknown := re.match(r"undeclared reference to '([^'.]*)", complaint):
            yield f"{quoted} {_misuse(unknown[1], variables)}"
        elif not _MAY_MIX_TYPES.search(complaint):
            yield f"{quoted} does not compile: {complaint}."
    if condition and result not in ("BOOL", "DYN"):
        yield f"{quoted} gives {result.lower()}, and a condition must give a boolean."


def _misuse(name: str, variables: Collection[str]) -> str:
    if name in ARITIES:
        counts = " to ".join(str(count) for count in sorted({min(ARITIES[name]), max(ARITIES[name])}))
        return f"misuses `{name}`. Call it as `{name}(...)`, with {counts} argument{'' if counts == '1' else 's'}."
    return f"uses the unknown name `{name}`.{did_you_mean(name, [*variables, *ARITIES])}"


def _needed(variables: JsonObject, keys: _Keys) -> JsonObject:
    """The runtime converts a whole variable on first use, so it gets only the keys that are read."""
    return {name: _only(variables[name], read) for name, read in keys.items() if name in variables}


def _only(value: Json, keys: set[str | None]) -> Json:
    if None in keys or not isinstance(value, dict):
        return value
    return {key: value[key] for key in keys if key in value}


def _as_json(value: Any) -> Json:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):  # sorted, because the runtime's order varies by process
        return dict(sorted(((data.as_text(key), _as_json(item)) for key, item in value.items()), key=lambda p: p[0]))
    if isinstance(value, datetime):
        return data.timestamp_text(value)
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    return value
