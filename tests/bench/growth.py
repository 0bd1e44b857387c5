"""The three-step rate on an empty database, and with a million finished runs and 100,000 pending timers stored."""

import statistics

from django.db import connection, transaction

from tests.bench.figures import THREE_STEPS, Figure, completed, publish, three_step_rate
from workflows import sdk
from workflows.db import database
from workflows.models import Attempt, Event, Run, RunSnapshot, StepRun, Timer, Wakeup

FINISHED, PENDING = 1_000_000, 100_000
LONG_NAP = "id: long-nap\nsteps: [{id: nap, kind: timer, duration: 30d}]"
_OF_RUN = {Run: "id", Attempt: "(SELECT run_id FROM workflows_steprun WHERE id = step_run_id)"}
# The copies are 100 ms apart and lie in the past, and their ids are ordered by time as real ones are.
_COPIED_ID = """(
    lpad(to_hex(('x' || left(replace({0}::text, '-', ''), 12))::bit(48)::bigint - n * 100), 12, '0')
    || right(replace({0}::text, '-', ''), 20))::uuid"""


def measure(server):
    publish(THREE_STEPS)
    three_step_rate(200)
    empty = statistics.median(three_step_rate() for _ in range(5))
    yield Figure("three-step runs, on an empty database", empty, "runs/s")
    (finished,) = completed([sdk.start("three-steps", {}).id])
    _copy(finished.id, FINISHED)
    _copy(sdk.start(publish(LONG_NAP), {}).id, PENDING)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
    yield Figure("the database", database.execute("SELECT pg_database_size(current_database())")[0][0] / 2**30, "GB")
    three_step_rate(200)
    full = statistics.median(three_step_rate() for _ in range(5))
    yield Figure(f"the same, with {FINISHED:,} finished runs and {PENDING:,} timers", full, "runs/s")
    yield Figure("full against empty", full / empty, "times", at_least=0.8)


@transaction.atomic
def _copy(run, count):
    """Every row that the engine wrote for this run, that many times."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # checking foreign keys would take minutes
        for model in (Run, RunSnapshot, StepRun, Attempt, Event, Timer, Wakeup):
            table, fields = (
                model._meta.db_table,
                [field for field in model._meta.fields if not field.db_returning or field.has_db_default()],
            )
            cursor.execute(
                f"WITH own AS MATERIALIZED (SELECT * FROM {table} WHERE {_OF_RUN.get(model, 'run_id')} = %s) "
                f"INSERT INTO {table} ({', '.join(_quoted(field) for field in fields)}) "
                f"SELECT {', '.join(_value(field) for field in fields)} FROM generate_series(%s, 1, -1) AS n, "
                "LATERAL (SELECT * FROM own WHERE n > 0 OFFSET 0) AS each",
                [run, count],
            )


def _quoted(field):
    return f'"{field.column}"'


def _value(field):
    return _COPIED_ID.format(field.column) if field.column in ("id", "run_id", "step_run_id") else _quoted(field)
