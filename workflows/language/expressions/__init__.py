"""CEL expressions. Only `library` touches the CEL runtime; everything else in Stepwell uses the names below."""

from workflows.language.expressions.expression import (
    Counted,
    Expression,
    ExpressionError,
    Scope,
    compile_counted,
    compile_expression,
    lint,
)
from workflows.language.expressions.functions import register_function

__all__ = [
    "Counted",
    "Expression",
    "ExpressionError",
    "Scope",
    "compile_counted",
    "compile_expression",
    "lint",
    "register_function",
]
