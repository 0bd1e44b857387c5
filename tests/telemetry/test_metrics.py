import re
from pathlib import Path

from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from tests.bulk.helpers import stopped, waiting
from tests.support.waiting import eventually
from workflows import bus
from workflows.bus import presence

DOCS = Path(__file__).parents[2] / "docs/operators/monitoring.md"


def scrape():
    reply = Client().get("/metrics", headers={"Authorization": "Bearer superuser-token"})
    return list(text_string_to_metric_families(reply.text))


def values(tenant=None):
    """By name and the labels' values. Of those that have a tenant, this one's."""
    return {
        (
            sample.name.removeprefix("stepwell_"),
            *(value for name, value in sorted(sample.labels.items()) if name != "tenant"),
        ): sample.value
        for family in scrape()
        for sample in family.samples
        if sample.labels.get("tenant", tenant) == tenant
    }


def test_an_outage_shows_in_the_runs_the_incidents_and_the_attempts(api, service, clock):
    assert values(api.tenant)["runs", "incident"] == 0
    runs = stopped(api, service, 3)
    api.post(f"/incidents/{api.incident(runs[0])['id']}/retry")
    api.output(runs[0])
    waiting(api, 1)
    api.run("id: ask\nsteps: [{id: ask, kind: task, title: Ask, roles: [nobody]}]")
    found = values(api.tenant)
    assert (found["runs", "incident"], found["runs", "waiting"], found["incidents_open", "charge", "pay"]) == (2, 2, 2)
    assert (found["recent_attempts", "charge", "pay"], found["recent_failures", "charge", "pay"]) == (4, 3)
    assert (
        0
        < found["recent_attempt_seconds", "0.5", "charge", "pay"]
        <= found["recent_attempt_seconds", "0.95", "charge", "pay"]
    )
    assert (found["tasks_open",], found["tasks_unworkable",], found["tasks_overdue",]) == (1, 1, 0)
    clock.advance("25h")
    later = values(api.tenant)
    assert ("recent_attempts", "charge", "pay") not in later
    assert later["oldest_incident_seconds",] >= 25 * 3_600
    assert min(later["timer_lag_seconds",], later["wakeup_lag_seconds", "engine"]) >= 3_600


def test_workers_are_counted_by_queue(clock):
    with presence.Presence(bus.CALLS):
        eventually(presence.workers)
        found = values()
    assert (found["workers", "calls"], found["workers", "engine"], found["paused",]) == (1, 0, 0)


def test_the_docs_name_every_metric_and_no_other(clock):
    served = {family.name + ("_total" if family.type == "counter" else "") for family in scrape()}
    assert set(re.findall(r"\bstepwell_[a-z_]+", DOCS.read_text())) == served
