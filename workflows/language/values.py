"""Values: JSON in which any string may hold `${ expression }`."""

import re
import threading
from collections.abc import Iterator
from operator import itemgetter

from cachetools import FIFOCache, cached

from workflows.language.data import Json, as_text, type_name
from workflows.language.expressions import ExpressionError, Scope, compile_expression
from workflows.language.problems import Path, printable

_OPENING = re.compile(r"\$\$\{|\$\{")
_CEL_TOKEN = re.compile(
    r"""\b[bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')"""  # raw strings
    r"""|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''"""
    r"""|\"\"\"|'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"""|[{}"']""",
    re.DOTALL,
)


def split(text: str) -> tuple[str, ...]:
    """Literal text at the even places, and the expressions between them at the odd ones."""
    return _split(text)[0]


@cached(FIFOCache(16 << 20, itemgetter(1)), key=lambda text: text, lock=threading.Lock())
def _split(text: str) -> tuple[tuple[str, ...], int]:
    """The parts, and about how many bytes they and the text take in the cache."""
    parts, literal, at = [], [], 0
    while opening := _OPENING.search(text, at):
        literal.append(text[at : opening.start()])
        if opening[0] == "$${":
            literal.append("${")
            at = opening.end()
        else:
            end = _closing_brace(text, opening.end())
            parts += ["".join(literal), text[opening.end() : end].strip()]
            literal, at = [], end + 1
    return (*parts, "".join(literal) + text[at:]), 2 * len(text) + 100 * (len(parts) + 1)


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for token in _CEL_TOKEN.finditer(text, start):
        if token[0] in ('"', "'", '"""', "'''"):
            raise ExpressionError(f"`{printable(text, 200)}` has a quote that is never closed.")
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.start()
    raise ExpressionError(f"`{printable(text, 200)}` has a `${{` that is never closed. Write `$${{` for a literal one.")


def sole_expression(text: str) -> str | None:
    """The expression, if the text is one `${ }` and nothing else but white space."""
    parts = split(text)
    return parts[1] if len(parts) == 3 and not (parts[0] + parts[2]).strip() else None


def is_template(value: Json) -> bool:
    return isinstance(value, str) and "${" in value.replace("$${", "")


def templates(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    if is_template(value):
        yield path, value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from templates(item, (*path, key))


def render(value: Json, scope: Scope) -> Json:
    if isinstance(value, str):
        return _render_text(value, scope) if "${" in value else value
    if isinstance(value, list):
        return [render(item, scope) for item in value]
    if isinstance(value, dict):
        return {key: render(item, scope) for key, item in value.items()}
    return value


def _render_text(text: str, scope: Scope) -> Json:
    if (source := sole_expression(text)) is not None:
        return compile_expression(source).evaluate(scope)
    return "".join(
        as_text(compile_expression(part).evaluate(scope)) if place % 2 else part
        for place, part in enumerate(split(text))
    )


def holds(condition: str | None, scope: Scope) -> bool:
    if condition is None:
        return True
    value = compile_expression(condition).evaluate(scope)
    if not isinstance(value, bool):
        raise ExpressionError(
            f"`{printable(condition, 200)}` gave {type_name(value)}, and a condition must give a boolean."
        )
    return value
