import threading
from datetime import timedelta

import pytest
from django.db import DatabaseError, IntegrityError, transaction

from tests.publishing.helpers import HOOK, HOURLY, flow, live, publication
from tests.support.bus import claim, work
from tests.support.waiting import in_thread
from workflows import bus
from workflows.db import database
from workflows.errors import Refused
from workflows.models import Publication, ScheduledAction, Wakeup
from workflows.publishing import activators, applier, releases

DAILY = {"id": "daily", "kind": "cron", "cron": "0 0 1 1 *"}


class Ingress:
    """An activator as another app would register it."""

    def __init__(self):
        self.live, self.calls, self.before_activating, self.before_deactivating = {}, 0, lambda: None, lambda: None

    def activate(self, rule, since):
        self.calls += 1
        self.before_activating()
        self.live[rule.pk] = rule.definition["connection"]

    def deactivate(self, rule):
        self.before_deactivating()
        self.live.pop(rule.pk, None)

    def is_live(self, rule):
        return rule.pk in self.live


@pytest.fixture
def ingress(monkeypatch):
    monkeypatch.setattr(activators, "_activators", dict(activators._activators))
    activators.register("event", registered := Ingress())
    return registered


def trigger_ids(api):
    return sorted(trigger["id"] for trigger in api.list("/triggers"))


def test_without_triggers_there_is_nothing_to_wait_for(api):
    assert api.post("/workflows", flow())["publication"] is None
    assert api.post("/workflows/flow/publish")["publication"]["status"] == "completed"
    assert not Wakeup.objects.exists()


def test_starts_see_a_publish_at_once_and_triggers_follow(api):
    api.run(flow(DAILY))
    assert (publication(api)["status"], trigger_ids(api)) == ("pending", [])
    assert work() == 1
    assert publication(api)["triggers"] == [{"id": "daily", "status": "active", "error": None}]
    assert api.list("/workflows")[0]["publication"]["status"] == "completed"
    assert list(Wakeup.objects.values_list("kind", flat=True)) == ["schedule"]
    assert api.new_tenant().list("/triggers") == []


def test_a_publish_that_rolls_back_leaves_nothing(api):
    api.post("/workflows", flow(DAILY))
    with transaction.atomic():
        releases.publish(api.tenant, "flow", None, None)
        transaction.set_rollback(True)
    assert (publication(api), work()) == (None, 0)


def test_a_newer_publish_takes_the_place_of_a_pending_one(api):
    api.publish(flow(DAILY))
    api.publish(flow(HOURLY))
    assert work() == 1
    assert [each["version"] for each in api.list("/workflows/flow/publications")] == [2]
    assert trigger_ids(api) == ["hourly"]


def test_the_schema_allows_one_pending_publication(api):
    api.publish(flow(DAILY))
    twin = Publication.objects.of(api.tenant).get()
    twin.pk = None
    with pytest.raises(IntegrityError, match="publication_one_open_of_each_status"):
        twin.save()


def test_an_unchanged_trigger_is_left_running_and_a_changed_one_keeps_its_identity(api, ingress):
    live(api, DAILY, HOOK, HOURLY)
    (rule,), wakeup = ingress.live, ScheduledAction.objects.get(rule__slug="daily").wakeup
    live(api, HOOK | {"connection": "other"}, DAILY)
    assert (ingress.live, ScheduledAction.objects.get().wakeup) == ({rule: "other"}, wakeup)
    assert {each["id"]: each["path"] for each in api.list("/triggers")} == {
        "hook": "triggers[0]",
        "daily": "triggers[1]",
    }
    live(api, DAILY | {"id": "hook"})
    assert (ingress.live, ScheduledAction.objects.get().rule_id) == ({}, rule)


@pytest.mark.parametrize(("method", "path"), [("POST", "/unpublish"), ("DELETE", "")])
def test_a_trigger_that_cannot_be_activated_is_reported_once_and_unpublish_still_works(api, clock, method, path):
    assert live(api, HOOK)["status"] == "failed"
    settled = live(api, HOOK, DAILY)
    assert settled["status"] == "partial_success"
    assert "There is no connection `missing`" in settled["triggers"][0]["error"]
    api.post("/jobs/reconcile/run")
    work()
    assert publication(api) == settled
    api.send(method, f"/workflows/flow{path}")
    work()
    assert (api.post("/workflows/flow/undelete")["publication"]["status"], trigger_ids(api)) == ("completed", [])
    assert not Wakeup.objects.exists()


def test_a_trigger_that_breaks_stops_and_publishing_again_retries_it(api, ingress):
    live(api, HOOK)
    ingress.before_activating = lambda: {}["a secret"]
    failed = live(api, HOOK | {"connection": "other"}, DAILY)["triggers"][0]
    assert (failed["status"], ingress.live) == ("failed", {})
    assert "KeyError" in failed["error"]
    assert "secret" not in failed["error"]
    ingress.before_activating = lambda: None
    assert live(api, HOOK | {"connection": "other"}, DAILY)["status"] == "completed"


def test_a_trigger_that_cannot_be_stopped_is_reported_and_the_others_stop(api, ingress):
    def refuse():
        raise Refused("busy", "It is busy.")

    live(api, HOOK, DAILY)
    ingress.before_deactivating = refuse
    api.post("/workflows/flow/unpublish")
    work()
    assert publication(api)["triggers"] == [
        {"id": "hook", "status": "failed", "error": "It could not be stopped. It is busy."}
    ]
    assert trigger_ids(api) == ["hook"]


def test_another_worker_finishes_for_one_that_lost_its_lease_and_that_one_can_write_nothing(api, clock, ingress):
    api.publish(flow(HOOK))
    lost = applier.claim(*claim(bus.ENGINE))
    assert (work(), publication(api)["status"]) == (0, "in_progress")
    clock.advance("10s")
    taken = applier.claim(*claim(bus.ENGINE))
    with pytest.raises(bus.Stale):
        applier.apply(lost)
    applier.apply(taken)
    assert (publication(api)["status"], ingress.calls) == ("completed", 1)


def test_a_publish_during_an_apply_waits_its_turn(api):
    api.publish(flow(DAILY))
    begun = applier.claim(*claim(bus.ENGINE))
    api.publish(flow(HOURLY))
    work()
    assert [each["status"] for each in api.list("/workflows/flow/publications")] == ["pending", "in_progress"]
    applier.apply(begun)
    work()
    assert (publication(api)["status"], trigger_ids(api)) == ("completed", ["hourly"])


def test_an_applier_that_dies_half_way_leaves_the_old_triggers_whole(api, clock, ingress):
    live(api, DAILY)
    api.publish(flow(HOURLY, HOOK))
    ingress.before_activating = lambda: database.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    work()
    assert (publication(api)["status"], trigger_ids(api)) == ("in_progress", ["daily"])
    ingress.before_activating = lambda: None
    clock.advance("10s")
    work()
    assert (publication(api)["status"], trigger_ids(api)) == ("completed", ["hook", "hourly"])


def test_an_applier_that_hangs_with_the_lock_is_cut_off_and_unpublish_works(api, ingress, monkeypatch):
    api.publish(flow(HOOK, DAILY))
    begun, hung, wake = applier.claim(*claim(bus.ENGINE)), threading.Event(), threading.Event()
    ingress.before_activating = lambda: (hung.set(), wake.wait())
    monkeypatch.setattr(applier, "LEASE", timedelta(milliseconds=500))  # the database times this by its true clock
    stuck = in_thread(applier.apply, begun)
    stuck.add_done_callback(lambda _: hung.set())
    hung.wait()
    assert api.post("/workflows/flow/unpublish")["status"] == "unpublished"
    wake.set()
    assert stuck.exception() is not None
    assert trigger_ids(api) == []


def test_an_applier_does_not_wait_for_ever_behind_a_firing_that_hangs(api, monkeypatch):
    live(api, DAILY)
    api.publish(flow(HOURLY))
    begun = applier.claim(*claim(bus.ENGINE))
    monkeypatch.setattr(applier, "LEASE", timedelta(milliseconds=500))
    with transaction.atomic():
        ScheduledAction.objects.select_for_update().get()
        assert isinstance(in_thread(applier.apply, begun).exception(60), DatabaseError)
    assert trigger_ids(api) == ["daily"]


def test_a_publication_that_no_worker_survives_is_given_up(api, clock):
    api.publish(flow(DAILY))
    for _ in range(applier.MOST_CLAIMS):
        assert applier.claim(*claim(bus.ENGINE))
        clock.advance("10s")
    work()
    api.post("/jobs/reconcile/run")
    work()
    assert publication(api)["error"].startswith("No worker finished it in 5 attempts.")
    assert not Wakeup.objects.exists()
