"""Fills a letter's Liquid template. The result is Markdown, in which the data is only ever text."""

import re
from typing import TextIO

import liquid
from liquid.builtin.output import Output, OutputNode
from liquid.exceptions import LiquidError
from liquid.undefined import FalsyStrictUndefined

from workflows.language import data, escaping
from workflows.language.data import JsonObject
from workflows.language.problems import Invalid, Problem, printable

_UNSAFE_TAGS = ("echo", "cycle", "tablerow", "capture", "include", "render")  # they write past `_Text`, or load files
_TAG_ON_ITS_OWN_LINE = re.compile(r"^[ \t]*(\{%[^%\n]*[^%\n-])%\}[ \t]*\n", re.MULTILINE)


class _Text(OutputNode):
    def render_to_output(self, context: liquid.RenderContext, buffer: TextIO) -> int:
        value = self.expression.evaluate(context)
        if isinstance(value, liquid.Undefined):
            raise LiquidError(f"`data` has no `{self.expression}`", token=self.token)
        if isinstance(value, dict | list | range):
            raise LiquidError(f"`{self.expression}` is not text or a number", token=self.token)
        plain = value if isinstance(value, bool | int | float) else str("" if value is None else value)
        return buffer.write(escaping.in_letter(data.as_text(plain)))


class _Output(Output):
    node_class = _Text


class _Environment(liquid.Environment):
    loop_iteration_limit = 100_000
    local_namespace_limit = output_stream_limit = 1 << 20  # bytes
    logical_not_operator = logical_parentheses = True


_environment = _Environment(undefined=FalsyStrictUndefined)
_environment.add_tag(_Output)
for _name in _UNSAFE_TAGS:
    del _environment.tags[_name]


def parse(template: str) -> liquid.BoundTemplate:
    """A line that holds only a tag leaves no blank line, which would end a table. Its break moves into the tag."""
    try:
        return _environment.from_string(_TAG_ON_ITS_OWN_LINE.sub("\\1\n%}", re.sub(r"\r\n?", "\n", template)))
    except LiquidError as error:
        raise _mistake(error) from None


def fill(template: str, given: JsonObject) -> str:
    try:
        return parse(template).render(given)
    except LiquidError as error:
        raise _mistake(error) from None


def _mistake(error: LiquidError) -> Invalid:
    place = error.context()
    line = f"In line {place[0]}: " if place else ""
    return Invalid(Problem("bad_value", f"{line}{printable(str(error.message), 300)}.", ("template",)))
