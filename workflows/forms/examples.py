"""Makes an example for a `pattern` whose author gave none. It knows the plain patterns that forms have."""

import re
from itertools import cycle, islice

from workflows.language.schemas import Schema

_ATOM = r"\\.|\[(?:\\.|[^\\\]])*\]|[^\\\[()|]"
_PIECE = re.compile(rf"({_ATOM}|\((?:\?:)?|[|)])(?:([?*+])|\{{(\d{{1,3}})(,\d*)?\}})?\??")
_ALPHABETS = ("ABCDEFGH", "abcdefgh", "1234567890", "".join(map(chr, range(32, 127))))
_LONGEST_PATTERN, _LONGEST = 300, 60


def of_pattern(pattern: str) -> str | None:
    """A short text that fits the pattern, if one is found."""
    groups: list[list[str]] = [[""]]  # the alternatives of each group that is open
    for atom, sign, least, _most in _PIECE.findall(pattern[:_LONGEST_PATTERN]):
        times = int(least) if least else {"?": 0, "+": 3, "*": 3}.get(sign, 1)
        if atom.startswith("("):
            groups.append([""])
        elif atom == "|":
            groups[-1].append("")
        elif atom == ")" and len(groups) > 1:
            first = groups.pop()[0][:_LONGEST]
            groups[-1][-1] += first * (times if least else min(times, 1))
        elif atom not in ("^", "$"):
            groups[-1][-1] += "".join(islice(cycle(_characters(atom)), times))
    example = groups[0][0]
    return example if 0 < len(example) <= _LONGEST and not Schema({"pattern": pattern}).problems(example) else None


def _characters(atom: str) -> list[str]:
    if len(atom) == 1 and atom != ".":
        return [atom]
    try:
        fitting = ([each for each in alphabet if re.fullmatch(atom, each)] for alphabet in _ALPHABETS)
        return next(filter(None, fitting), [])
    except re.error:  # a class that only the validator's patterns have
        return []
