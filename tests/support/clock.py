from datetime import datetime

from django.db import connection

from workflows.db import database
from workflows.language.durations import parse_plain_duration, parse_timestamp


class Clock:
    """Moves the database's clock, which every process follows. It keeps ticking from where it is put."""

    @staticmethod
    def install():
        with connection.cursor() as cursor:
            cursor.execute("CREATE TABLE IF NOT EXISTS test_clock AS SELECT interval '0' AS ahead")
            cursor.execute(
                "CREATE OR REPLACE FUNCTION stepwell_now() RETURNS timestamptz LANGUAGE sql VOLATILE "
                "RETURN clock_timestamp() + (SELECT ahead FROM test_clock)"
            )

    def now(self):
        return database.now()

    def advance(self, duration):
        self._move("ahead + make_interval(secs => %s)", parse_plain_duration(duration).total_seconds())

    def set(self, moment):
        moment = moment if isinstance(moment, datetime) else parse_timestamp(moment)
        self._move("%s - clock_timestamp()", moment)

    def reset(self):
        self._move("%s::interval", "0")

    def _move(self, ahead, value):
        with connection.cursor() as cursor:
            cursor.execute(f"UPDATE test_clock SET ahead = {ahead}", [value])
            # Listeners sleep on the monotonic clock, so they must be told to look again.
            cursor.execute("SELECT pg_notify('stepwell_engine', '0'), pg_notify('stepwell_calls', '0')")
