import pytest
from django.db import transaction

from config.processes import node
from tests.publishing.helpers import HOURLY, flow, live, planned, publication
from tests.support.bus import work
from tests.support.waiting import in_thread, until_blocked
from workflows.models import Publication, ScheduledAction, TriggerRule, Wakeup, Workflow
from workflows.publishing import activators, reconcile, releases


@transaction.atomic
def add_ghost():
    rule = TriggerRule.objects.get()
    rule.pk, rule.slug = None, "ghost"
    rule.save()
    activators.of(rule).activate(rule, rule.created_at)


DAMAGE = {
    "missing": lambda: TriggerRule.objects.all().delete(),
    "ghost": add_ghost,
    "stale": lambda: TriggerRule.objects.update(definition=HOURLY | {"catch_up": "all"}),
    "stale action": lambda: ScheduledAction.objects.update(cron="0 0 1 1 *"),
    "no action": lambda: ScheduledAction.objects.all().delete(),
    "no wakeup": lambda: Wakeup.objects.all().delete(),
    "no pointer": lambda: Workflow.objects.filter(triggers__isnull=False).update(applied=None),
}


def run_job(api):
    run = api.post("/jobs/reconcile/run")["id"]
    work()
    return api.get(f"/job-runs/{run}")["counts"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_pass_repairs_it(api, clock, damage):
    clock.set("2030-01-01T00:10:00Z")
    live(api, HOURLY)
    DAMAGE[damage]()
    assert run_job(api) == {"workflows_repaired": 1}
    assert (publication(api)["reason"], publication(api)["status"]) == ("reconcile", "completed")
    assert run_job(api) == {}
    clock.advance("1h")
    work()
    assert planned(api) == ["2030-01-01T01:00:00Z"]


def test_a_node_heals_when_it_starts(api):
    live(api, HOURLY)
    DAMAGE["missing"]()
    node.prepare()
    assert publication(api)["reason"] == "startup"


def test_a_pending_publish_is_never_superseded_and_gets_its_lost_wakeup_back(api):
    api.publish(flow(HOURLY))
    DAMAGE["no wakeup"]()
    assert run_job(api) == {"workflows_repaired": 1}
    assert [(each["reason"], each["status"]) for each in api.list("/workflows/flow/publications")] == [
        ("publish", "completed")
    ]


@pytest.mark.parametrize("publish_first", [True, False])
def test_a_fresh_publish_wins_against_a_reconcile_pass(api, publish_first):
    live(api, HOURLY)
    DAMAGE["missing"]()
    api.post("/workflows", flow(HOURLY | {"id": "fresh"}))
    heal = (reconcile.run_once, Workflow.objects.of(api.tenant), Publication.Reason.RECONCILE, 0)
    publish = (releases.publish, api.tenant, "flow", 2, None)
    with transaction.atomic():
        if publish_first:
            publish[0](*publish[1:])
            (other := in_thread(*heal)).result()
        else:
            assert heal[0](*heal[1:]).repaired == 1
            other = in_thread(*publish)
            until_blocked()
    other.result()
    work()
    assert (publication(api)["reason"], publication(api)["version"]) == ("publish", 2)
    assert [trigger["id"] for trigger in api.list("/triggers")] == ["fresh"]


def test_a_pass_goes_on_past_a_broken_workflow_and_in_batches(api, monkeypatch):
    monkeypatch.setattr(reconcile, "_BATCH", 2)
    for name in "abc":
        api.publish(flow(HOURLY, id=name))
    work()
    TriggerRule.objects.filter(workflow__slug="a").update(kind="unheard-of")
    TriggerRule.objects.exclude(workflow__slug="a").delete()
    assert run_job(api) == {"workflows_repaired": 2}
