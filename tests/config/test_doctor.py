"""Each check, failing. The tests share a database, so they look for their own tenant's rows in what it says."""

import io
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import transaction
from django.test import override_settings

from config import doctor, environment
from config.doctor import server, stuck
from connectors import secrets
from connectors.models import Connection
from tasks_inbox.models import Task
from tests.support import bus as by_hand
from tests.support.processes import free_port
from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from workflows import bus, tools
from workflows.bus import dead_letters, presence, store
from workflows.db import database
from workflows.models import Incident, Run, Wakeup
from workflows.runtime import pausing

STEPS = {
    "call": "{id: a, kind: call, tool: test.echo}",
    "timer": "{id: a, kind: timer, duration: 1d}",
    "task": "{id: a, kind: task, title: Look}",
    "deadline": "{id: a, kind: signal, signal: go, timeout: 1d}",
    "signal": "{id: a, kind: signal, signal: go}",
    "child": "{id: a, kind: subworkflow, workflow: signal}",
    "incident": "{id: a, kind: end, output: '${ input.missing }'}",
}


def run_of(api, kind):
    return api.run(f"id: {kind}\nsteps: [{STEPS[kind]}]")


def said(check):
    return "\n".join(f"{each.level} {each.text} {each.remedy}" for each in doctor.findings_of(doctor.CHECKS[check]))


def stuck_in(api):
    return {str(run) for tenant, run in stuck.runs() if tenant == api.tenant}


@contextmanager
def undone(*statements):
    with transaction.atomic():
        for statement in statements:
            database.execute(statement)
        yield
        transaction.set_rollback(True)


@pytest.fixture
def nodes(clock):
    with ExitStack() as stack:
        for queue in (bus.ENGINE, bus.CALLS, presence.BEAT):
            stack.enter_context(presence.Presence(queue))
        eventually(lambda: len(presence.alive()) == 3)
        yield


def test_without_a_database_it_says_why_skips_the_rest_and_exits_with_1(processes):
    code, output = processes.finish("doctor", DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x")
    assert (code, output.count("skip "), "hunter2" in output) == (1, len(doctor.CHECKS) - 1, False)
    assert all(text in output for text in ("Connection refused", "See that PostgreSQL is running", "failed: database."))


def test_a_database_that_is_read_only_or_unsafe_is_named(clock):
    assert "FAIL" not in said("database")
    with undone("SET TRANSACTION READ ONLY", "SET LOCAL synchronous_commit = off"):
        assert all(text in said("database") for text in ("FAIL The database is read-only", "warn `synchronous_commit`"))


def test_a_missing_migration_fails_and_one_from_a_newer_version_is_a_warning(clock):
    assert said("migrations").startswith("ok")
    with undone("DELETE FROM django_migrations WHERE app = 'sessions'"), pytest.raises(CommandError):
        call_command("doctor", stdout=(output := io.StringIO()))
    assert all(text in output.getvalue() for text in ("sessions.0001_initial", "`stepwell migrate`", "skip  runs"))
    with undone("INSERT INTO django_migrations (app, name, applied) VALUES ('workflows', '9999_later', now())"):
        assert said("migrations").startswith("warn A newer version has applied workflows.9999_later")


def test_an_old_transaction_is_a_warning(clock):
    with database.connect("report") as report, report.transaction():
        report.execute("SELECT pg_current_xact_id()")
        assert said("transactions").startswith("ok")
        clock.advance("2h")
        assert said("transactions").startswith("warn One has been open for 120 minutes")


def test_notifications_that_are_swallowed_are_a_warning(clock, monkeypatch):
    assert said("listen").startswith("ok")
    monkeypatch.setattr(server, "_LISTEN_TEST", 0.05)
    with Proxy(swallow_notifications=True) as proxy:
        monkeypatch.setattr(database, "connect", lambda purpose: psycopg.connect(proxy.url, autocommit=True))
        assert said("listen").startswith("warn LISTEN does not work")


def test_a_clock_that_differs_is_a_warning_and_one_that_went_back_fails(api, clock):
    clock.advance("1h")
    assert "warn This node's clock is 3,600 s behind" in said("clock")
    clock.set("2900-01-01T00:00:00Z")  # later than any other test's runs
    with undone():
        run_of(api, "signal")
        assert "FAIL" not in said("clock")
        clock.reset()
        assert said("clock").startswith("FAIL The database's clock is")


def test_a_wrong_or_missing_key_fails_and_so_do_secrets_under_another(api, settings):
    api.post("/connections", {"name": "bank", "connector": "http", "config": {"base_url": "https://example.com"}})
    with undone():
        Connection.objects.update(sealed_secrets=secrets.seal({}))
        assert said("keys").startswith("ok")
        key, settings.SECRET_KEY = settings.SECRET_KEY, "another"
        assert said("keys").startswith("FAIL This node does not have the secret key")
        Connection.objects.of(api.tenant).update(sealed_secrets=secrets.seal({}))
        with override_settings(SECRET_KEY=""):
            assert said("keys").startswith("FAIL This node does not have the secret key")
        settings.SECRET_KEY = key
        assert f"encrypted with another key: {api.tenant}/bank." in said("keys")


def test_without_workers_it_fails_and_without_a_beat_it_warns(clock):
    eventually(lambda: not presence.alive())
    assert all(text in said("workers") for text in ("FAIL No worker takes work from: engine, calls", "warn No beat"))


def test_workers_that_are_behind_or_paused_fail(nodes, api, clock):
    run_of(api, "call")
    assert said("workers").startswith("ok Alive: beat on")
    clock.advance("5m")
    assert "FAIL `calls` is 30" in said("workers")
    with undone():
        pausing.pause(api.tenant, None, "A drill.")
        assert ("A drill. When work may go on" in said("workers"), "behind" in said("workers")) == (True, False)


def test_a_tool_that_is_gone_fails_for_as_long_as_a_run_may_call_it(api, monkeypatch):
    monkeypatch.setitem(tools.TOOLS, "a.retired", tools.TOOLS["test.echo"])
    run = api.run("id: old\nsteps: [{id: a, kind: signal, signal: go, next: b}, {id: b, kind: call, tool: a.retired}]")
    assert "a.retired" not in said("tools")
    monkeypatch.delitem(tools.TOOLS, "a.retired")
    assert f"has no tool `a.retired`. Open runs that may call it: 1 of {api.tenant}/old." in said("tools")
    api.post(f"/runs/{run}/terminate", {"reason": "old"})
    assert "a.retired" not in said("tools")


def test_a_run_is_stuck_only_once_what_it_waits_for_is_gone(api, clock):
    runs = {kind: run_of(api, kind) for kind in STEPS}
    paused = api.start("timer")
    api.post(f"/runs/{paused}/pause", {"reason": "later"})
    assert stuck_in(api) == set()
    by_hand.work(bus.ENGINE)
    assert (stuck_in(api), Run.objects.get(id=runs["incident"]).status) == (set(), "incident")

    api.signal(Run.objects.get(parent=runs["child"]).id, "go")
    assert stuck_in(api) == set()
    Wakeup.objects.all().delete()
    Task.objects.of(api.tenant).update(run=runs["signal"])
    Incident.objects.of(api.tenant).delete()
    assert stuck_in(api) == set(runs.values()) - {runs["signal"]}
    assert said("runs").startswith("FAIL Open, but with nothing pending:")


def test_a_dead_letter_fails_but_its_run_is_not_stuck(api):
    run_of(api, "call")
    (claim,) = by_hand.claim(bus.CALLS)
    with undone():
        store.delete(claim)
        dead_letters.add(claim, "It failed.")
        assert ("FAIL Dead letters hold work up" in said("runs"), stuck_in(api)) == (True, set())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STEPWELL_DIRECT_DATABASE_URL", "hunter2"),
        ("STEPWELL_DIRECT_DATABASE_URL", "postgresql://me:hunter2@host/without-a-pooler"),
    ],
)
def test_a_bad_address_is_refused_by_name_and_without_its_password(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name) as refusal:
        environment.database()
    assert "hunter2" not in str(refusal.value)
