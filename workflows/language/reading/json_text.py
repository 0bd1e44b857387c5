"""Reads JSON with line and column. A YAML parser would refuse some valid JSON, such as surrogate pairs."""

import json
import re

from workflows.language import data, numbers
from workflows.language.problems import Invalid, Problem
from workflows.language.reading.source import Builder, Source

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]\n]|[^\s{}\[\],:"]+')
_DECODER = json.JSONDecoder(parse_int=data.parse_integer, parse_float=numbers.read)


def read_json(text: str) -> Source:
    try:
        _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise Invalid(Problem("syntax", f"This is not JSON: {error.msg}.", (), error.lineno, error.colno)) from None
    except RecursionError:
        pass  # the builder refuses it below, with the place
    builder, line, line_start = Builder(), 1, 0
    for match in _TOKEN.finditer(text):
        token, place = match[0], (line, match.start() - line_start + 1)
        if token == "\n":
            line, line_start = line + 1, match.end()
        elif token in ("{", "["):
            builder.open({} if token == "{" else [], place)
        elif token in ("}", "]"):
            builder.close()
        elif builder.expects_key:
            builder.key(_DECODER.decode(token), place)
        else:
            builder.scalar(_DECODER.decode(token), place)
    return builder.source
