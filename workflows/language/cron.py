"""The instants that a cron line plans. They come out in UTC, where no time is ambiguous."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from workflows.language.problems import closest, printable

_SECOND = timedelta(seconds=1)
_SOME_TIME = datetime(2000, 1, 1, tzinfo=UTC)


class Cron:
    def __init__(self, line: str, timezone: str = "UTC") -> None:
        self.line, self.zone = line, ZoneInfo(timezone)
        # cronsim keeps a fixed time of day to once a night, when the clocks change, only for five fields.
        self._minutes = " ".join(line.split()[-5:])
        self._seconds = sorted(CronSim(line, _SOME_TIME).seconds)

    def after(self, moment: datetime) -> Iterator[datetime]:
        start = moment.astimezone(UTC).replace(second=0, microsecond=0) - _SECOND
        for minute in CronSim(self._minutes, start.astimezone(self.zone)):
            instants = (minute.astimezone(UTC) + second * _SECOND for second in self._seconds)
            yield from (instant for instant in instants if instant > moment)

    def following(self, moment: datetime) -> datetime:
        return next(self.after(moment))

    def plans(self, instant: datetime) -> bool:
        return self.following(instant - _SECOND) == instant

    def latest(self, planned: datetime, until: datetime) -> datetime:
        """The last instant from `planned` up to `until`. It bisects, since an outage may cover millions."""
        seconds = range((until - planned) // _SECOND + 1)
        return planned + _SECOND * bisect_left(
            seconds, True, key=lambda n: self.following(planned + n * _SECOND) > until
        )

    def in_words(self) -> str:
        return CronSim(self.line, _SOME_TIME).explain()


def check_line(line: str) -> str:
    if len(line.split()) not in (5, 6):
        raise ValueError("A cron line has five fields, like `30 2 * * MON-FRI`, or six with the seconds first.")
    try:
        Cron(line).following(_SOME_TIME)
    except CronSimError as error:
        raise ValueError(f"The {str(error).removeprefix('Bad ')} of `{printable(line, 80)}` is not valid.") from None
    except StopIteration:
        raise ValueError(f"No date fits `{printable(line, 80)}`.") from None
    return " ".join(line.split())


def check_timezone(name: str) -> str:
    if name not in _timezones().values():
        hint = closest(name, _timezones())
        advice = f"Did you mean `{_timezones()[hint]}`?" if hint else "Use an IANA name, like `Europe/Berlin`."
        raise ValueError(f"There is no time zone `{printable(name, 80)}`. {advice}")
    return name


@cache
def _timezones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
