"""The functions on dates. Each takes a plain date, or a timestamp, whose date is that in the calendar's time zone."""

from calendar import monthrange

from workflows.language.business_time import Calendar
from workflows.language.data import Json


def date_of(calendar: Calendar, value: Json) -> str:
    return calendar.day(value).isoformat()


def days_between(calendar: Calendar, first: Json, second: Json) -> int:
    return (calendar.day(second) - calendar.day(first)).days


def start_of_month(calendar: Calendar, value: Json) -> str:
    return calendar.day(value).replace(day=1).isoformat()


def end_of_month(calendar: Calendar, value: Json) -> str:
    day = calendar.day(value)
    return day.replace(day=monthrange(day.year, day.month)[1]).isoformat()
