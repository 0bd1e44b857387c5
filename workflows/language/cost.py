"""What it costs to evaluate an expression or to check data, in units that depend on the data alone.

A clock would let a replay disagree with its run. A unit stands for at most about a byte of memory or 20 ns, and is
spent before the work that it pays for.
"""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from workflows.language import limits

ITEM = 32  # each member of a list or an object, apart from its text

_encoder = msgspec.json.Encoder(enc_hook=str)
_PATTERN_PART = re.compile(r"\{([0-9]*),?([0-9]*)\}|\\[pP](?:\{\w*\}|.)|\\Q|\\x\{\w*\}|\\.|\[\^?\]?|.", re.DOTALL)
_UNICODE_CLASS, _ANY_CHARACTER = 1_500, 10  # instructions


class TooCostly(Exception):
    def __init__(self) -> None:
        super().__init__(f"it needs more than {limits.COST}")


class Meter:
    def __init__(self) -> None:
        self.spent = 0

    def spend(self, units: int) -> None:
        self.spent += units
        if self.spent > limits.COST.value:
            raise TooCostly

    def is_open(self) -> bool:
        return self.spent <= limits.COST.value


def weight(value: Any) -> int:
    """The cost of walking or copying a value once."""
    if type(value) is str:
        return len(value) if value.isascii() else 4 * len(value)
    if not isinstance(value, dict | list | bytearray):
        return 8
    try:
        return weight_of_json(_encoder.encode(value))
    except (TypeError, ValueError):  # a key that JSON does not have
        return weight_of_json(repr(value).encode())


def weight_of_json(text: bytes) -> int:
    items = text.count(b",") + text.count(b"[") + 2 * text.count(b"{")
    if items > 1_000 and b'"' in text:  # what stands inside text is no item
        bare = b"".join(text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
        items = bare.count(b",") + bare.count(b"[") + 2 * bare.count(b"{")
    return len(text) + ITEM * items


@dataclass(frozen=True)
class PatternCost:
    to_compile: int
    per_byte: int  # of the text that is searched


def of_pattern(pattern: str) -> PatternCost:
    """The cost of a regular expression: the text's length times the pattern's, with its repeats written out."""
    if len(pattern) > 100_000:
        return PatternCost(limits.COST.value + 1, 1)
    groups, last = [[1, 1]], (0, 0)  # for each open group, its states and its instructions
    in_class = quoted = False
    most = 1  # all the repeats multiplied
    for part in _PATTERN_PART.finditer(pattern):
        token, wide = part[0], _UNICODE_CLASS if part[0][:2] in ("\\p", "\\P") else _ANY_CHARACTER
        times = max(int(part[1][:7] or 1), int(part[2][:7] or 1)) if part[1] is not None else 1
        most = min(most * max(times, 1), 10**6)
        quoted |= token == "\\Q" or (token.startswith("[") and in_class)
        if in_class:
            narrow = 1 if len(token) == 1 and token.isascii() else wide
            in_class, last, added = token != "]", (1, last[1] + narrow), (0, narrow)
        elif part[1] is not None:
            added = (last[0] * max(times - 1, 0), last[1] * max(times - 1, 0))
            last = (min(last[0] + added[0], 10**9), min(last[1] + added[1], 10**9))
        elif token == "(":
            groups.append([1, 1])
            continue
        elif token == ")" and len(groups) > 1:
            last = added = (groups[-1][0], groups.pop()[1])
        elif token in "?*+":
            added = (0, 1)
        else:
            in_class = token.startswith("[")
            last = added = (1, 1 if token.isalnum() else wide)
        groups[-1] = [groups[-1][0] + added[0], groups[-1][1] + added[1]]
    states, instructions = (sum(group[place] for group in groups) for place in (0, 1))
    if quoted:  # the engines differ on where a quote or a nested class ends, so any repeat may apply to everything
        states = max(states, len(pattern) * most)
        instructions = max(instructions, len(pattern) * most * _ANY_CHARACTER)
    return PatternCost(500 + 60 * instructions, 1 + states // 3)
