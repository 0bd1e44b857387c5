"""Real Celery workers, woken through the tests' own database."""

import signal
import subprocess
from datetime import timedelta

import pytest

from config.celery import app
from tests.support.bus import work
from tests.support.processes import ROOT, survivors
from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from workflows.bus import presence
from workflows.db import database
from workflows.models import Publication, TriggerRule, Wakeup, Workflow

PAY = """
id: pay
steps:
  - {id: pay, kind: call, tool: http.request, input: {method: POST, url: SERVICE/pay},
     retry: {max_attempts: 3, attempt_timeout: 1h}}
"""
NAP = """
id: nap
steps:
  - {id: nap, kind: timer, duration: 1d, next: act}
  - {id: act, kind: call, tool: test.echo, input: 7, set: {n: "${ result }"}}
"""
FORKING = """
import os, time
parent = os.getpid()
if not os.fork():
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(0)
"""
TOOLS = {"STEPWELL_MODULES": "tests.support.tools", "PYTHONPATH": ROOT}


@pytest.fixture(autouse=True)
def no_other_work(clock):
    """A starting worker would repair earlier tests' triggers, and so put their wakeups back on the bus."""
    Workflow.objects.filter(status="published").update(status="unpublished", published=None)
    Workflow.objects.update(applied=None)
    Publication.objects.filter(status__in=Publication.OPEN).delete()
    TriggerRule.objects.all().delete()


def until(api, run, status):
    return eventually(lambda: (found := api.get(f"/runs/{run}"))["status"] == status and found)


def test_a_killed_workers_call_is_finished_by_another_once_its_lease_ends(api, service, clock, processes):
    service.hold("/pay")
    doomed, run = processes.start("worker"), api.run(PAY)
    eventually(lambda: service.received)
    family = doomed.family()
    doomed.popen.kill()  # only the supervisor: its workers must not live on
    eventually(lambda: not survivors(family))
    assert Wakeup.objects.get(run_id=run).due_at <= clock.now() + timedelta(seconds=10)

    processes.start("worker")
    clock.advance("10s")
    until(api, run, "completed")
    first, second = service.received
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"]
    assert [attempt["status"] for attempt in api.steps(run, "pay")[0]["attempts"]] == ["lost", "succeeded"]


@pytest.mark.servers
def test_a_slow_call_keeps_its_lease_delays_no_timer_and_may_finish_after_sigterm(api, service, clock, processes):
    gate = service.hold("/pay")
    worker, run = processes.start("worker", **TOOLS), api.run(PAY)
    eventually(lambda: service.received)
    lease = Wakeup.objects.get(run_id=run).due_at
    assert until(api, api.run(NAP.replace("1d", "10ms")), "completed")["output"] == {"n": 7}

    worker.signal_group(signal.SIGTERM)
    eventually(lambda: Wakeup.objects.get(run_id=run).due_at > lease)
    gate.set()
    assert worker.wait() == 0
    assert (api.get(f"/runs/{run}")["status"], len(service.received)) == ("completed", 1)


@pytest.mark.servers
def test_workers_run_ordinary_celery_messages_and_are_replaced_when_they_die(api, clock, processes):
    run = api.run(NAP)
    worker = processes.start("worker", **TOOLS)
    app.send_task("celery.accumulate")
    eventually(lambda: [wakeup.kind for wakeup in Wakeup.objects.all()] == ["timer"])

    for child in worker.family()[1:]:
        child.kill()
    clock.advance("1d")
    assert until(api, run, "completed")["output"] == {"n": 7}
    assert "is being replaced" in worker.output


def test_idle_workers_send_nothing_while_runs_wait(api, processes):
    api.run(NAP)
    work()
    with Proxy() as proxy:
        worker = processes.start("worker", DATABASE_URL=proxy.url, **TOOLS)
        listeners = """
            SELECT state, query FROM pg_stat_activity WHERE application_name LIKE 'stepwell %% listener'
            AND state_change < clock_timestamp() - interval '0.5 s'
        """  # a listener is also idle for a moment between preparing its first scan and running it
        eventually(
            lambda: [state for state, query in database.execute(listeners, {}) if "RECURSIVE" in query] == ["idle"] * 2
        )
        sent = proxy.bytes_sent
        with pytest.raises(subprocess.TimeoutExpired):
            worker.popen.wait(2.5)  # longer than one turn of Celery's own loop
        assert proxy.bytes_sent == sent
        worker.stop()


@pytest.mark.servers
def test_a_worker_starts_though_a_module_forks_on_import(api, processes, tmp_path):
    (tmp_path / "forking.py").write_text(FORKING)
    processes.start("worker", STEPWELL_MODULES="forking", PYTHONPATH=tmp_path)
    eventually(lambda: not presence.unserved_queues())
