from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from workflows.language.business_time import Calendar, MissingCalendar, add_time

BERLIN = Calendar("Europe/Berlin")  # in 2030, its clocks change on 31 March and on 27 October


def every_day(*shifts):
    return (tuple((timedelta(hours=opens), timedelta(hours=closes)) for opens, closes in shifts),) * 7


def add(calendar, start, duration):
    """From and to the calendar's wall clock, in 2030."""
    zone = ZoneInfo(calendar.timezone)
    end = add_time(calendar, datetime.fromisoformat(f"2030-{start}").replace(tzinfo=zone), duration)
    assert end.utcoffset() == timedelta(0)
    return f"{end.astimezone(zone):%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("start", "duration", "end"),
    [
        ("01-07 10:15", "1 business day", "01-08 10:15"),  # from a Monday
        ("01-04 10:15", "1 business day", "01-07 10:15"),
        ("01-04 22:00", "2 business days", "01-08 22:00"),
        ("01-05 10:15", "1 business day", "01-07 10:15"),
        ("01-05 10:15", "0 business days", "01-05 10:15"),
        ("01-07 10:15", "10 business days", "01-21 10:15"),
    ],
)
def test_a_business_day_is_the_same_time_on_the_next_working_day(start, duration, end):
    assert add(Calendar(), start, duration) == end


@pytest.mark.parametrize(
    ("start", "duration", "end"),
    [
        ("01-07 09:00", "4 business hours", "01-07 13:00"),
        ("01-07 06:00", "8 business hours", "01-07 17:00"),
        ("01-07 17:00", "1 business minute", "01-08 09:01"),
        ("01-04 15:00", "4 business hours", "01-07 11:00"),
        ("01-06 12:00", "24 business hours", "01-09 17:00"),
    ],
)
def test_business_hours_count_only_while_the_office_is_open(start, duration, end):
    assert add(Calendar(), start, duration) == end


def test_a_break_between_shifts_does_not_count():
    assert add(Calendar(week=every_day((8, 12), (14, 18))), "01-07 11:00", "2 business hours") == "01-07 15:00"


def test_public_holidays_and_closed_dates_are_passed_over():
    assert add(Calendar("Europe/Berlin", country="DE"), "04-18 10:00", "1 business day") == "04-23 10:00"  # Easter
    assert add(Calendar(country="DE"), "12-31 16:00", "2 business hours") == "01-02 10:00"
    assert add(Calendar(closed=frozenset({date(2030, 1, 8)})), "01-07 10:00", "1 business day") == "01-09 10:00"


def test_a_subdivision_has_its_own_holidays():
    ends = [add(Calendar(country="DE", subdivision=state), "10-31 10:00", "1 business day") for state in ("BY", "HH")]
    assert ends == ["11-04 10:00", "11-01 10:00"]


@pytest.mark.parametrize(
    ("start", "duration", "end"),
    [
        ("03-29 10:00", "1 business day", "04-01 10:00"),
        ("10-25 10:00", "1 business day", "10-28 10:00"),
        ("03-29 16:00", "2 business hours", "04-01 10:00"),
        ("10-25 16:00", "2 business hours", "10-28 10:00"),
        ("03-30 10:00", "1d", "03-31 11:00"),
        ("10-26 10:00", "1d", "10-27 09:00"),
    ],
)
def test_business_time_follows_the_wall_clock_and_a_plain_day_is_24_hours(start, duration, end):
    assert add(BERLIN, start, duration) == end


def test_a_shift_across_a_clock_change_has_its_real_length():
    nights = Calendar("Europe/Berlin", every_day((0, 6)))
    assert add(nights, "03-31 00:00", "6 business hours") == "04-01 01:00"
    assert add(nights, "10-27 00:00", "7 business hours") == "10-27 06:00"


def test_a_time_that_the_clocks_skip_or_repeat_happens_once():
    always = Calendar("Europe/Berlin", every_day((0, 24)))
    assert add(always, "03-30 02:30", "1 business day") == "03-31 03:30"
    end = add_time(always, datetime.fromisoformat("2030-10-26T02:30+02:00"), "1 business day")
    assert end == datetime.fromisoformat("2030-10-27T02:30+02:00")


def test_the_working_day_is_that_of_the_calendars_zone():
    friday_evening = datetime.fromisoformat("2030-01-04T23:30Z")  # Saturday in Tokyo
    assert add_time(Calendar("Asia/Tokyo"), friday_evening, "1 business day").isoformat() == "2030-01-06T23:30:00+00:00"


@pytest.mark.parametrize("duration", ["1 business day", "1 business hour"])
def test_a_calendar_that_never_opens_is_an_error(duration):
    with pytest.raises(ValueError, match="no working day"):
        add(Calendar(week=every_day()), "01-07 10:00", duration)


def test_a_missing_calendar_is_not_guessed():
    missing = MissingCalendar(name="london")
    assert add(missing, "01-07 10:00", "1d") == "01-08 10:00"
    with pytest.raises(ValueError, match="`london` does not exist"):
        add(missing, "01-07 10:00", "1 business day")
