"""Durations and timestamps, as definitions write them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from workflows.language.data import Json, as_text
from workflows.language.problems import printable

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_LONGEST = timedelta(days=36_500)
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER})(ms|s|m|h|d|w)", re.IGNORECASE)
_SHORT = re.compile(rf"(?:{_NUMBER}(?:ms|s|m|h|d|w) ?)+")
_ISO = re.compile(rf"P(?!$)({_NUMBER}W)?({_NUMBER}D)?(T(?!$)({_NUMBER}H)?({_NUMBER}M)?({_NUMBER}S)?)?")
_ISO_MONTHS = re.compile(
    r"P(?=[0-9]+[YM])(?:([0-9]{1,9})Y)?(?:([0-9]{1,9})M)?(?:([0-9]{1,9})W)?(?:([0-9]{1,9})D)?(T.+)?"
)
_MONTHS = re.compile(r"(?=.)(?:([0-9]{1,9}) years?(?: (?=.)|$))?(?:([0-9]{1,9}) months?)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_BUSINESS = re.compile(rf"({_NUMBER}) business (minute|hour|day)s?")
_EXAMPLES = "Write it like `90s`, `1h30m`, `3d`, `PT5M`, `3 months` or `2 business days`."


@dataclass(frozen=True)
class BusinessDays:
    count: int


@dataclass(frozen=True)
class BusinessHours:
    length: timedelta


@dataclass(frozen=True)
class CalendarSpan:
    """Months and days on the wall clock, and then elapsed time."""

    months: int
    days: int = 0
    time: timedelta = timedelta(0)

    def __neg__(self) -> "CalendarSpan":
        return CalendarSpan(-self.months, -self.days, -self.time)


Duration = timedelta | CalendarSpan | BusinessDays | BusinessHours


def parse_duration(value: Json) -> Duration:
    return _parse(printable(as_text(value).strip(), 80))


@lru_cache(maxsize=256)
def _parse(text: str) -> Duration:
    if _SHORT.fullmatch(text) or _ISO.fullmatch(text):
        return _bounded(_elapsed(text), text)
    if (iso := _ISO_MONTHS.fullmatch(text)) and (not iso[5] or _ISO.fullmatch(f"P{iso[5]}")):
        years, months, weeks, days = (int(count or 0) for count in iso.groups()[:4])
        return _span(text, 12 * years + months, 7 * weeks + days, _elapsed(iso[5] or ""))
    if words := _MONTHS.fullmatch(text):
        return _span(text, 12 * int(words[1] or 0) + int(words[2] or 0))
    if business := _BUSINESS.fullmatch(text):
        length = _bounded(float(business[1]) * _SECONDS[business[2][0]], text)
        if business[2] != "day":
            return BusinessHours(length)
        if length % timedelta(days=1):
            raise ValueError(f"`{text}` is not a whole number of days. Use business hours.")
        return BusinessDays(length.days)
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f"`{text}` has no unit. {_EXAMPLES}")
    if re.match(r"P[^T]*\.[^T]*[YM]|[0-9]*\.[0-9]+ (month|year)", text):
        raise ValueError(f"`{text}` is not a whole number of months or years, whose length varies.")
    raise ValueError(f"`{text}` is not a duration. {_EXAMPLES}")


def _elapsed(text: str) -> float:
    return sum(float(number) * _SECONDS[unit.lower()] for number, unit in _PART.findall(text))


def _span(text: str, months: int, days: int = 0, time: float = 0) -> CalendarSpan:
    _bounded((months * 365 / 12 + days) * _SECONDS["d"] + time, text)
    return CalendarSpan(months, days, timedelta(seconds=time))


def parse_plain_duration(value: Json) -> timedelta:
    duration = parse_duration(value)
    if not isinstance(duration, timedelta):
        what = "Months and years" if isinstance(duration, CalendarSpan) else "Business time"
        raise ValueError(f"{what} cannot be used here. Write a plain duration, like `90s` or `3d`.")
    return duration


def _bounded(seconds: float, text: str) -> timedelta:
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"`{text}` is longer than 100 years.")
    return timedelta(seconds=seconds)


def duration_text(length: timedelta) -> str:
    return f"{length.total_seconds():f}".rstrip("0").rstrip(".") + "s"


def looks_like_timestamp(value: Json) -> bool:
    return isinstance(value, str) and re.match(r"\s*[0-9]{4}-", value) is not None


def parse_moment(value: Json) -> datetime | date:
    """A timestamp, or a plain date, which only a calendar can place in time."""
    if not (isinstance(value, str) and _DATE.fullmatch(text := value.strip())):
        return parse_timestamp(value)
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"There is no date `{text}`. Write it like `2030-01-31`.") from None


def parse_timestamp(value: Json) -> datetime:
    text = printable(as_text(value).strip(), 80)
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo is not None:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"`{text}` is not a timestamp. Write it like `2030-01-31T09:00:00Z`.") from None
    raise ValueError(f"`{text}` has no offset, so its time zone is unknown. Write it like `2030-01-31T09:00:00+01:00`.")
