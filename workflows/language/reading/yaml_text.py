"""Reads YAML 1.2, and refuses whatever it would silently misread.

libyaml only scans. Plain scalars get their types here, by the 1.2 core schema, so `no`, `12:30` and dates are text.
"""

import bisect
import re

import yaml

from workflows.language import data, limits, numbers
from workflows.language.data import Json
from workflows.language.problems import Invalid, Problem
from workflows.language.reading.source import Builder, Place, Source

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]+")
_RADIX = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+(\.[0-9]*)?")
# Control characters, and the three that libyaml takes for line breaks although YAML 1.2 does not.
_UNREADABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_NO_BREAK = "YAML does not take no-break spaces for spaces. Use ordinary ones."
# What text that was pasted from elsewhere brings along. These are looked for only once the YAML has failed.
_PASTED = {
    re.compile(r"(?m)(?:^[ -]*+|:)(\xa0)"): _NO_BREAK,
    re.compile(r"(?m)^(```)"): "This is a Markdown code fence. Remove it, and the one at the end.",
    re.compile(r"(?m)^ *+(//|/\*)"): "JSON has no comments, and those of YAML start with `#`.",
}
_NEEDS_QUOTES = re.compile(r"""\$\{|[:-] +[*@`%!>|]|when: +(["'\[]|.*: )""")
_CONTINUED_EXPRESSION = re.compile(r" *+(\? |[^:]* \? |[^{]*\} *$)")
_QUOTE_IT = "Put the value in quotes."


def read_yaml(text: str) -> Source:
    if found := _UNREADABLE.search(text):
        code = f"{ord(found[0]):04X}"
        message = f"The character U+{code} cannot stand in YAML. Remove it, or write `\\u{code}` in double quotes."
        raise Invalid(Problem("syntax", message, (), *_place_at(text, found.start())))
    return _Reader(re.sub(r"(?m)^ *\t[ \t]*$", "", text)).read()


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.builder = Builder()
        self.scalars: list[tuple[int, int]] = []  # where each starts and ends

    def read(self) -> Source:
        try:
            for event in yaml.parse(self.text, Loader=yaml.CSafeLoader):
                self._take(event)
        except yaml.MarkedYAMLError as error:
            raise self._explain(error) from None
        self._find_swallowed_expressions()
        return self.builder.source

    def _take(self, event: yaml.Event) -> None:
        builder, place = self.builder, _place(event.start_mark)
        if isinstance(event, yaml.NodeEvent):
            self._check_properties(event, place)
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event, place)
        elif isinstance(event, yaml.CollectionStartEvent):
            if builder.expects_key:
                raise builder.refuse(f"A key must be text. If these brackets are part of a value: {_QUOTE_IT}", place)
            builder.open({} if isinstance(event, yaml.MappingStartEvent) else [], place)
        elif isinstance(event, yaml.CollectionEndEvent):
            builder.close()
        elif isinstance(event, yaml.DocumentStartEvent) and builder.source.places:
            raise builder.refuse("A file holds one definition, and a second document starts here.", place)

    def _check_properties(self, event: yaml.NodeEvent, place: Place) -> None:
        if isinstance(event, yaml.AliasEvent):
            raise self.builder.refuse(f"Aliases (`*name`) are not supported. If this is text: {_QUOTE_IT}", place)
        if event.anchor:
            self.builder.complain(f"Anchors (`&name`) are not supported. If this is text: {_QUOTE_IT}", place)
        if getattr(event, "tag", None):
            self.builder.complain(f"YAML reads a leading `!` as a tag, and drops it. {_QUOTE_IT}", place)

    def _scalar(self, event: yaml.ScalarEvent, place: Place) -> None:
        assert event.start_mark
        assert event.end_mark
        self.scalars.append((event.start_mark.index, event.end_mark.index))
        text, plain = event.value, not event.style
        if not self.builder.expects_key:
            self.builder.scalar(self._typed(text, place) if plain else text, place)
            return
        if plain and text == "<<":
            raise self.builder.refuse("Merge keys (`<<`) are not supported. Write the fields out.", place)
        if plain and (text.startswith("\xa0") or ":\xa0" in text):
            self.builder.complain(_NO_BREAK, place)
        self.builder.key(text, place)

    def _typed(self, text: str, place: Place) -> Json:
        if text in _WORDS:
            return _WORDS[text]
        if _LEADING_ZERO.fullmatch(text):
            self.builder.complain(f"As a number, `{text[:40]}` would lose its leading zero. {_QUOTE_IT}", place)
            return text
        if _INTEGER.fullmatch(text):
            return data.parse_integer(text)
        if _RADIX.fullmatch(text):
            return int(text, 0)
        if _NOT_FINITE.fullmatch(text):
            return float(text.replace(".", ""))
        return numbers.read(text) if _FLOAT.fullmatch(text) else text

    def _find_swallowed_expressions(self) -> None:
        line_end = -1
        for mark in re.finditer("#", self.text):
            at = mark.start()
            before = bisect.bisect_right(self.scalars, (at, len(self.text) + 1))
            if at < line_end or (before and at < self.scalars[before - 1][1]):
                continue  # inside a comment or a scalar
            line_end = self.text.find("\n", at) % (len(self.text) + 1)
            if self.text.startswith("#${", at):
                message = f"YAML reads `#${{` as the start of a comment, and drops the rest of the line. {_QUOTE_IT}"
                self.builder.complain(message, _place_at(self.text, at))

    def _explain(self, error: yaml.MarkedYAMLError) -> Invalid:
        line, column = _place(error.problem_mark)
        lines = [*self.text.split("\n"), ""]
        written = lines[line - 1]
        near = written[max(column - 500, 0) : column + 500]
        if pasted := _pasted_text(self.text, line):
            return self.builder.refuse(*pasted)
        if "nesting depth" in str(error.problem):
            return self.builder.refuse(f"The YAML is nested deeper than {limits.JSON_DEPTH}.", (line, column))
        if "\t" in written[:column]:
            hint = " Indent with spaces: YAML does not allow tabs there."
        elif _NEEDS_QUOTES.search(near) or _CONTINUED_EXPRESSION.match(near):
            hint = f" YAML has its own meaning for `{{`, `}}`, `: ` and `,`, and for a sign at the start. {_QUOTE_IT}"
        else:
            hint = ""
        started = error.context_mark
        context = f" {error.context} that starts on line {started.line + 1}" if error.context and started else ""
        return self.builder.refuse(f"This is not YAML: {error.problem}{context}.{hint}", (line, column))


def _pasted_text(text: str, failed_line: int) -> tuple[str, Place] | None:
    for pattern, message in _PASTED.items():
        if (found := pattern.search(text)) and (place := _place_at(text, found.start(1)))[0] <= failed_line:
            return message, place
    return None


def _place(mark: Json) -> Place:
    return mark.line + 1, mark.column + 1


def _place_at(text: str, index: int) -> Place:
    return text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)
