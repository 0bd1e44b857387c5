"""Numbers in expressions: those that are written too long, and whether the format changes what a `/` means."""

from collections.abc import Iterator
from functools import cache

from workflows.language import numbers
from workflows.language.expressions import Expression
from workflows.language.expressions.arithmetic import inexact_literals, may_divide_integers
from workflows.language.problems import Problem, printable
from workflows.language.schemas import Schema
from workflows.language.validation.expressions import Use
from workflows.language.validation.outline import Outline


def integer_divisions(outline: Outline, uses: list[Use]) -> list[Use]:
    """The expressions in which both sides of a `/` could be integers."""
    dividing = [(use, use.expression) for use in uses if isinstance(use.expression, Expression) and "/" in use.source]
    if not dividing:
        return []
    is_double = cache(Schema(outline.header.input_schema or {}).doubles())
    return [use for use, expression in dividing if may_divide_integers(expression.tree, is_double)]


def errors(outline: Outline, uses: list[Use], divisions: list[Use]) -> Iterator[Problem]:
    for use in uses:
        for literal in inexact_literals(use.source):
            yield Problem("bad_expression", f"`{printable(literal, 40)}`: {numbers.TOO_MANY_DIGITS}", use.path)
    for use in divisions if outline.header.format == 1 else ():
        message = (
            "In `format: 1`, a `/` between integers dropped the remainder, and now it never does. "
            "Write `div(a, b)` where that is wanted, and `format: 2` to keep a `/`."
        )
        yield Problem("bad_expression", message, use.path)
