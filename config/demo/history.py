"""Gives the demo a past, in the background, while `up` already serves.

The real engine plays each story, in one transaction whose clock is set back. Workers see none of its wakeups before it
commits, and by then all that are left lie in the future. The clock is a `stepwell_now()` in a schema that only this
transaction searches, and which exists for as long as stories are left to play.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from random import Random

from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.models import Min

from config import data_folder, logs
from config.demo.stories import STORIES, TENANT, Case, Story, dispute
from connectors import addresses
from workflows import bus
from workflows.bus import dispatch, pause, store
from workflows.db import database
from workflows.errors import Invalid, Refused
from workflows.models import Member, Run, Wakeup

_DAYS = 29
_MARGIN = timedelta(minutes=1)  # a story's clock goes on ticking, and must stay behind
_PREPARE = """
    CREATE SCHEMA IF NOT EXISTS stepwell_demo;
    CREATE OR REPLACE FUNCTION stepwell_demo.stepwell_now() RETURNS timestamptz LANGUAGE sql VOLATILE
    RETURN clock_timestamp() - current_setting('stepwell.behind')::interval
"""
_ENTER = "SELECT set_config('search_path', 'stepwell_demo, ' || current_setting('search_path'), true)"
_SET = "SELECT set_config('stepwell.behind', (clock_timestamp() - %(moment)s)::text, true)"

logger = logging.getLogger(__name__)


def prepare() -> None:
    """Creates the schema with the set-back clock. A database user who may not do that gets no past runs."""
    if database.execute("SELECT has_database_privilege(current_database(), 'CREATE')")[0][0]:
        with connection.cursor() as cursor:
            cursor.execute(_PREPARE)


@contextmanager
def filling() -> Iterator[None]:
    """Plays the stories in a thread while the block runs. Any that are left are played at the next start."""
    host, _, port = data_folder.read("demo-bank").partition(":")  # which `loading.running` has written
    stop = threading.Event()
    thread = threading.Thread(target=_fill, args=((host, int(port)), stop), name="demo", daemon=True)
    logs.hide_warnings(lambda run: threading.current_thread() is thread)  # the stories' failures are planted
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _fill(bank: tuple[str, int], stop: threading.Event) -> None:
    addresses.only.set(frozenset([bank]))
    try:
        if database.execute("SELECT to_regnamespace('stepwell_demo')")[0][0] and not pause.current():
            for story, key, age in _schedule():
                if stop.is_set():
                    return
                play(story, key, age)
            database.execute("DROP SCHEMA stepwell_demo CASCADE")
    except database.UNAVAILABLE as error:
        logger.warning("The demo gets the rest of its runs at the next start, because the database failed: %s", error)
    finally:
        connection.close()


def _schedule() -> list[tuple[Story, str, timedelta]]:
    """Each story with its business key and age. The latest come first, since the portal opens on the last day."""
    random, plan = Random(0), []
    for story, count, prefix in STORIES:
        ages = sorted(
            (timedelta(days=random.random() * random.choice((1, 7, _DAYS, _DAYS))) for _ in range(count)), reverse=True
        )
        plan += [(story, f"{prefix}{number:03}", age) for number, age in enumerate(ages)]
    # Disputes come last, because a worker must first make their trigger live.
    return sorted(plan, key=lambda entry: (entry[0] is dispute, entry[2]))


def play(story: Story, key: str, age: timedelta) -> None:
    """Plays a story that began `age` ago. It ends before any other wakeup is due, so that it claims only its own."""
    if Run.objects.of(TENANT).filter(business_key=key).exists():
        return
    now = database.now()
    horizon = min(now, Wakeup.objects.aggregate(first=Min("due_at"))["first"] or now) - _MARGIN
    try:
        with _one_transaction():
            database.execute(_ENTER)
            _set_clock(horizon - age)
            for wait in story(Case(key)):
                until = database.now() + wait
                _pass_time(min(until, horizon))
                if until > horizon:
                    return
            _pass_time(horizon)
    except (Invalid, Refused, Member.DoesNotExist) as refusal:
        logger.info("The demo leaves %s out: %s", key, refusal)


@contextmanager
def _one_transaction() -> Iterator[None]:
    """A transaction that ignores `connection.close()`, which a worker's code calls around each tool call."""
    own = vars(connections[DEFAULT_DB_ALIAS])
    with transaction.atomic():
        own["close"] = lambda: None
        try:
            yield
        finally:
            del own["close"]


def _pass_time(until: datetime) -> None:
    """Moves the clock to `until`, and handles each wakeup that falls due on the way."""
    while True:
        scans = [store.claim(connection.connection, queue, 8, store.BEGINNING, "") for queue in (bus.ENGINE, bus.CALLS)]
        claims = [claim for scan in scans for claim in scan.claims]
        for claim in claims:
            dispatch.deliver(claim)
        if not claims:
            upcoming = min(scan.next_due or until for scan in scans)
            _set_clock(max(scans[-1].now, min(upcoming, until)))
            if upcoming >= until:
                return


def _set_clock(moment: datetime) -> None:
    database.execute(_SET, {"moment": moment})
