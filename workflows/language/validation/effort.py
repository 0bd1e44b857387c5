"""Bounds the work of compiling one definition. Within its size, it could hold minutes of expressions or schemas."""

from collections.abc import Iterable, Iterator

from workflows.language import limits
from workflows.language.data import Json, JsonObject
from workflows.language.expressions import Expression
from workflows.language.problems import Invalid, Path, Problem
from workflows.language.schema_cost import SchemaCost
from workflows.language.schema_parts import SCHEMA_FIELDS
from workflows.language.validation.expressions import Use

_MISTAKE = 200  # an expression that does not compile


def of_expressions(uses: Iterable[Use]) -> list[Use]:
    """Collects the expressions, and raises `Invalid` as soon as they pass the limit."""
    taken, seen, total = [], set(), 0
    for use in uses:
        if not isinstance(use.expression, Expression):
            total += _MISTAKE
        else:
            total += 20 + len(use.expression.source) if use.expression.source in seen else use.expression.size
            seen.add(use.expression.source)
        if total > limits.COMPILED_SIZE.value:
            raise _too_many("expressions", use.path)
        taken.append(use)
    return taken


def of_schemas(document: Json) -> None:
    seen, total = set(), 0
    for path, schema in _schemas(document, ()):
        if (text := repr(schema)) not in seen:
            seen.add(text)
            try:
                total += SchemaCost(schema).size
            except Invalid:  # which is reported with the other problems
                total += len(text)
        if total > limits.COMPILED_SIZE.value:
            raise _too_many("schemas", path)


def _schemas(value: Json, path: Path) -> Iterator[tuple[Path, JsonObject]]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if isinstance(inner, dict) and (key in SCHEMA_FIELDS or path[-1:] == ("outcome_forms",)):
            yield (*path, key), inner
        elif isinstance(inner, dict | list):
            yield from _schemas(inner, (*path, key))


def _too_many(what: str, path: Path) -> Invalid:
    message = f"The definition has too many {what}, or too large ones: they pass {limits.COMPILED_SIZE}."
    return Invalid(Problem("schema", f"{message} Move some steps into a workflow of their own.", path))
