"""What the functions cost whose work or result can be larger than their arguments."""

import re
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

from workflows.language import cost
from workflows.language.expressions.library import CelError

_OFFSET = re.compile(r"[+-]?[0-9]{1,2}:[0-9]{2}")
_ZONE = re.compile(r"[A-Za-z][\w+-]{0,30}(/[\w+-]{1,30}){0,2}", re.ASCII)
_CLOCK_PARTS = ("FullYear", "Month", "Date", "DayOfMonth", "DayOfWeek", "DayOfYear", "Hours", "Minutes", "Seconds")
ZONED = {f"get{part}" for part in (*_CLOCK_PARTS, "Milliseconds")}

_Price = tuple[int, int]  # of the work, and the weight of the result


def _replace(text: str, old: str, new: str, most: int = -1) -> _Price:
    work = _search(text, old)[0]
    found = text.count(old) if most < 0 else min(text.count(old), most)
    return work + 2 * found, cost.weight(text) + found * cost.weight(new)


def _split(text: str, separator: str, most: int = -1) -> _Price:
    parts = text.count(separator) + 1
    return _search(text, separator)[0], cost.weight(text) + 2 * cost.ITEM * (parts if most < 0 else min(parts, most))


def _join(texts: list[str], separator: str = "") -> _Price:
    return 0, cost.weight(texts) + len(texts) * cost.weight(separator)


def _format(template: str, values: list[Any]) -> _Price:
    return 0, cost.weight(template) + 1_400 * template.count("%") + 10 * cost.weight(values)  # `%.1000f` of 1e308


def _search(text: str, wanted: str, start: int = 0) -> _Price:
    return cost.weight(text) * cost.weight(wanted) // 512 if len(wanted) < len(text) else 0, 0


def _matches(text: str, pattern: str) -> _Price:
    price = cost.of_pattern(pattern)
    return price.to_compile + price.per_byte * cost.weight(text), 0


def _distinct(items: list[Any]) -> _Price:
    """The cost of `distinct`. Text and integers are hashed, and anything else is compared with everything."""
    size = cost.weight(items)
    return size if {type(item) for item in items} in ({str}, {int}) else size * len(items) // 16, size


def is_zone(name: str) -> bool:
    """Whether the name is a known zone. The runtime would open any other as a file, and remember it."""
    try:
        return bool(not name or _OFFSET.fullmatch(name) or (_ZONE.fullmatch(name) and ZoneInfo(name)))
    except (KeyError, ValueError, OSError):
        return False


def _in_zone(moment: Any, zone: str) -> _Price:
    if isinstance(zone, str) and not is_zone(zone):
        raise CelError(f"there is no time zone `{zone[:80]}`")
    return 100, 0


PRICES: dict[str, Callable[..., _Price]] = {
    "replace": _replace,
    "split": _split,
    "join": _join,
    "format": _format,
    "matches": _matches,
    "distinct": _distinct,
    "range": lambda count: (0, max(count, 0) * (cost.ITEM + 8)),
    **dict.fromkeys(("contains", "indexOf", "lastIndexOf"), _search),
    **dict.fromkeys(ZONED, _in_zone),
}


def of(function: str, arguments: list[Any], passes: int) -> int:
    """The cost of a call. `passes` is how often its result will be walked or copied."""
    try:
        work, result = PRICES[function](*arguments)
    except (TypeError, AttributeError):  # the runtime will refuse these types, in its own words
        work, result = 0, 0
    return cost.weight(arguments) + int(work) + int(result) * max(passes, 1)
