"""Business calendars, and adding a duration to a moment."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import islice
from zoneinfo import ZoneInfo

from workflows.language.data import Json
from workflows.language.durations import BusinessDays, Duration, parse_duration

Shift = tuple[timedelta, timedelta]  # from and to, on the wall clock, counted from midnight
_NINE_TO_FIVE = ((timedelta(hours=9), timedelta(hours=17)),)
_LONGEST_SPAN_DAYS = 55_000
_LONGEST_CLOSURE_DAYS = 3_660


@dataclass(frozen=True)
class Calendar:
    timezone: str = "UTC"
    week: tuple[tuple[Shift, ...], ...] = (_NINE_TO_FIVE,) * 5 + ((), ())  # Monday first; a day's shifts in order
    country: str | None = None
    subdivision: str | None = None
    closed: frozenset[date] = frozenset()

    def add(self, start: datetime, duration: Duration) -> datetime:
        try:
            if isinstance(duration, timedelta):
                return start.astimezone(UTC) + duration
            local = start.astimezone(ZoneInfo(self.timezone))
            if isinstance(duration, BusinessDays):
                return self._add_days(local, duration.count).astimezone(UTC)
            return self._add_hours(local, duration.length)
        except OverflowError:
            raise ValueError("The result is outside the years 1 to 9999.") from None

    def _add_days(self, start: datetime, count: int) -> datetime:
        if count == 0:
            return start
        day = next(islice(self._working_days(start.date() + timedelta(days=1)), count - 1, None))
        return datetime.combine(day, start.time().replace(fold=0), start.tzinfo)

    def _add_hours(self, start: datetime, left: timedelta) -> datetime:
        moment, days = start.astimezone(UTC), self._working_days(start.date())
        while left:
            day = next(days)
            midnight = datetime(day.year, day.month, day.day, tzinfo=start.tzinfo)
            for shift in self.week[day.weekday()]:
                # In UTC, so that a shift across a clock change has its real length.
                opens, closes = ((midnight + edge).astimezone(UTC) for edge in shift)
                if left and closes > moment:
                    moment = max(moment, opens)
                    used = min(left, closes - moment)
                    moment, left = moment + used, left - used
        return moment

    def _working_days(self, day: date) -> Iterator[date]:
        closed_for = 0
        for _ in range(_LONGEST_SPAN_DAYS):
            closed_for += 1
            if closed_for > _LONGEST_CLOSURE_DAYS:
                raise ValueError("The calendar has no working day in ten years.")
            if self.week[day.weekday()] and day not in self.closed and not self._is_holiday(day):
                closed_for = 0
                yield day
            day += timedelta(days=1)
        raise ValueError("By this calendar, it would end more than 150 years later.")

    def _is_holiday(self, day: date) -> bool:
        return self.country is not None and day in _holidays(self.country, self.subdivision, day.year)


@lru_cache(maxsize=512)
def _holidays(country: str, subdivision: str | None, year: int) -> frozenset[date]:
    import holidays  # slow to import, and most processes never need it

    return frozenset(holidays.country_holidays(country, subdiv=subdivision, years=year))


@dataclass(frozen=True)
class MissingCalendar(Calendar):
    """Stands for a calendar that a workflow names and its tenant lacks. Guessing its hours would move deadlines."""

    name: str = ""

    def _working_days(self, day: date) -> Iterator[date]:
        raise ValueError(f"The calendar `{self.name}` does not exist. Create it, then retry.")


def add_time(calendar: Calendar, start: datetime, duration: Json) -> datetime:
    """`start` moved by a duration's text. A plain one may be negative, as the difference of two timestamps can be."""
    if isinstance(duration, str) and duration.startswith("-"):
        length = parse_duration(duration[1:])
        if not isinstance(length, timedelta):
            raise ValueError("Business time cannot be negative.")
        return calendar.add(start, -length)
    return calendar.add(start, parse_duration(duration))
