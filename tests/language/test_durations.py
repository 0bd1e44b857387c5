from datetime import UTC, datetime, timedelta

import pytest

from workflows.language.durations import (
    BusinessDays,
    BusinessHours,
    duration_text,
    parse_duration,
    parse_plain_duration,
    parse_timestamp,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("500ms", timedelta(milliseconds=500)),
        ("90s", timedelta(seconds=90)),
        ("1h30m", timedelta(minutes=90)),
        ("1h 30m", timedelta(minutes=90)),
        ("1.5h", timedelta(minutes=90)),
        ("3d", timedelta(hours=72)),
        ("2w", timedelta(days=14)),
        ("0s", timedelta(0)),
        ("PT5M", timedelta(minutes=5)),
        ("P1D", timedelta(hours=24)),
        ("P1DT2H0.5S", timedelta(hours=26, milliseconds=500)),
        ("4 business hours", BusinessHours(timedelta(hours=4))),
        ("30 business minutes", BusinessHours(timedelta(minutes=30))),
        ("1 business day", BusinessDays(1)),
        ("2 business days", BusinessDays(2)),
    ],
)
def test_a_duration_is_read(text, expected):
    assert parse_duration(text) == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (5, "has no unit"),
        ("5", "has no unit"),
        (1.5, "has no unit"),
        ("P1.5M", "months or years"),
        ("0.5 years", "months or years"),
        ("1.5 business days", "whole number of days"),
        ("36501d", "longer than 100 years"),
        *((value, "not a duration") for value in ("", "P", "PT", "1M", "-5s", "5 minutes", "\u0665s", None, [], True)),
    ],
)
def test_an_unclear_duration_is_refused(value, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(value)


def test_a_plain_duration_cannot_be_business_time():
    with pytest.raises(ValueError, match="Business time cannot be used here"):
        parse_plain_duration("1 business day")


@pytest.mark.parametrize("seconds", [0, 10, 0.25, 86_400])
def test_a_durations_text_reads_back(seconds):
    assert parse_duration(duration_text(timedelta(seconds=seconds))) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["2030-01-31T09:00:00Z", "2030-01-31t09:00:00z", "2030-01-31 10:00:00+01:00"])
def test_a_timestamp_is_read_as_utc(text):
    moment = parse_timestamp(text)
    assert (moment, moment.tzinfo) == (datetime(2030, 1, 31, 9, tzinfo=UTC), UTC)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("2030-01-31T09:00:00", "no offset"),
        ("2030-01-31", "no offset"),
        ("2030-02-30T09:00:00Z", "not a timestamp"),
        ("0001-01-01T00:00:00+01:00", "not a timestamp"),
        ("31/01/2030", "not a timestamp"),
        (None, "not a timestamp"),
    ],
)
def test_an_unclear_timestamp_is_refused(value, cause):
    with pytest.raises(ValueError, match=cause):
        parse_timestamp(value)
