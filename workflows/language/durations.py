"""Durations and timestamps, as definitions write them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from workflows.language.data import Json, as_text
from workflows.language.problems import printable

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_LONGEST = timedelta(days=36_500)
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER})(ms|s|m|h|d|w)", re.IGNORECASE)
_SHORT = re.compile(rf"(?:{_NUMBER}(?:ms|s|m|h|d|w) ?)+")
_ISO = re.compile(rf"P(?!$)({_NUMBER}W)?({_NUMBER}D)?(T(?!$)({_NUMBER}H)?({_NUMBER}M)?({_NUMBER}S)?)?")
_BUSINESS = re.compile(rf"({_NUMBER}) business (minute|hour|day)s?")
_EXAMPLES = "Write it like `90s`, `1h30m`, `3d`, `PT5M` or `2 business days`."


@dataclass(frozen=True)
class BusinessDays:
    count: int


@dataclass(frozen=True)
class BusinessHours:
    length: timedelta


Duration = timedelta | BusinessDays | BusinessHours


def parse_duration(value: Json) -> Duration:
    return _parse(printable(as_text(value).strip(), 80))


@lru_cache(maxsize=256)
def _parse(text: str) -> Duration:
    if _SHORT.fullmatch(text) or _ISO.fullmatch(text):
        return _bounded(sum(float(number) * _SECONDS[unit.lower()] for number, unit in _PART.findall(text)), text)
    if business := _BUSINESS.fullmatch(text):
        length = _bounded(float(business[1]) * _SECONDS[business[2][0]], text)
        if business[2] != "day":
            return BusinessHours(length)
        if length % timedelta(days=1):
            raise ValueError(f"`{text}` is not a whole number of days. Use business hours.")
        return BusinessDays(length.days)
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f"`{text}` has no unit. {_EXAMPLES}")
    if re.match(r"P[^T]*[YM]", text):
        raise ValueError(f"`{text}` counts months or years, whose length varies. Use days.")
    raise ValueError(f"`{text}` is not a duration. {_EXAMPLES}")


def parse_plain_duration(value: Json) -> timedelta:
    duration = parse_duration(value)
    if not isinstance(duration, timedelta):
        raise ValueError("Business time cannot be used here. Write a plain duration, like `90s` or `3d`.")
    return duration


def _bounded(seconds: float, text: str) -> timedelta:
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"`{text}` is longer than 100 years.")
    return timedelta(seconds=seconds)


def duration_text(length: timedelta) -> str:
    return f"{length.total_seconds():f}".rstrip("0").rstrip(".") + "s"


def looks_like_timestamp(value: Json) -> bool:
    return isinstance(value, str) and re.match(r"\s*[0-9]{4}-", value) is not None


def parse_timestamp(value: Json) -> datetime:
    text = printable(as_text(value).strip(), 80)
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo is not None:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"`{text}` is not a timestamp. Write it like `2030-01-31T09:00:00Z`.") from None
    raise ValueError(f"`{text}` has no offset, so its time zone is unknown. Write it like `2030-01-31T09:00:00+01:00`.")
