"""3,000 cron triggers share one instant."""

import json
import time
from datetime import timedelta

from tests.bench.bursts import Bystander, seconds_until, size
from tests.bench.figures import Figure, publish
from workflows.db import database
from workflows.models import Firing, ScheduledAction, Wakeup

EACH = 20  # triggers in a workflow


def measure(server):
    bystander, workflows = Bystander(), size(3_000) // EACH
    count, trigger = workflows * EACH, {"kind": "cron", "cron": "0 0 29 2 *", "catch_up": "none"}
    triggers = [{"id": f"t{n}", **trigger} for n in range(EACH)]
    for n in range(workflows):
        publish(json.dumps({"id": f"w{n}", "triggers": triggers, "steps": [{"id": "done", "kind": "end"}]}))
    seconds_until(lambda: ScheduledAction.objects.count() == count)
    due = database.now() + timedelta(seconds=2)
    ScheduledAction.objects.update(next_at=due)
    Wakeup.objects.filter(kind="schedule").update(due_at=due)
    database.execute("SELECT pg_notify('stepwell_engine', %(at)s)", {"at": str(due.timestamp())})
    time.sleep(max((due - database.now()).total_seconds(), 0))
    with bystander.working():
        seconds = seconds_until(lambda: Firing.objects.count() >= count)
    yield Figure(f"triggers fired, until all {count:,} are", count / seconds, "a second", at_least=150)
    yield Figure("triggers skipped", Firing.objects.exclude(outcome="started").count(), "triggers", at_most=0)
    yield from bystander.figures()
