"""A database that refuses or has gone silent, and a full disk."""

import errno
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from django.db import OperationalError, connection, transaction

from config import data_folder, doctor
from tests.support.bus import work
from tests.support.proxy import Proxy
from tests.support.waiting import eventually, until_blocked
from tests.tasks_inbox.helpers import one_task
from workflows.db import database, disk
from workflows.models import Run, Wakeup

QUICK = "id: quick\nsteps: [{id: done, kind: end}]"


def get(web, path, token="superuser-token"):
    """Within the five seconds that are promised."""
    headers = {"Authorization": f"Bearer {token}", "Cookie": f"stepwell_session={'a' * 32}"}
    with urllib3.PoolManager(timeout=5, retries=False) as client:
        return client.request("GET", web.url + path, headers=headers)


def check_outage(web):
    with ThreadPoolExecutor(60) as clients:
        paths = ["/api/v1/runs", "/readyz", "/inbox/"] * 20
        replies = [clients.submit(get, web, path) for path in paths]
        assert get(web, "/healthz").status == 200
        assert {reply.result().status for reply in replies} == {503}
    assert get(web, "/api/v1/runs").json()["code"] == "database_unavailable"


def check_recovery(web):
    eventually(lambda: all(get(web, "/api/v1/runs").status == 200 for _ in range(20)))


@pytest.mark.servers
@pytest.mark.parametrize("fault", ["down", "silent"])
def test_with_the_database_unreachable_all_get_503_in_time_and_are_served_again_afterwards(clock, processes, fault):
    with Proxy() as proxy:
        web = processes.serve("web", DATABASE_URL=proxy.url)
        for _ in range(2):
            check_recovery(web)
            setattr(proxy, fault, True)
            if fault == "down":
                proxy.cut()
            check_outage(web)
            setattr(proxy, fault, False)
        check_recovery(web)


@pytest.mark.servers
def test_a_frozen_embedded_database_is_a_503_too(processes):
    up = processes.serve("up", "--workers", "0", STEPWELL_DATA_DIR=processes.data_folder())
    check_recovery(up)
    frozen = [process for process in up.family() if process.name() == "postgres"]
    try:
        for process in frozen:
            process.suspend()
        check_outage(up)
    finally:
        for process in frozen:
            process.send_signal(signal.SIGCONT)
    check_recovery(up)


@pytest.mark.servers
def test_a_request_that_waits_long_for_a_lock_is_no_outage(api, processes):
    run, web = api.run("id: wait\nsteps: [{id: ask, kind: task}]"), processes.serve("web")
    with ThreadPoolExecutor() as client:
        with transaction.atomic():
            Run.objects.select_for_update().get(id=run)
            cancelled = client.submit(web.api, "POST", f"/runs/{run}/cancel", {}, api.token)
            until_blocked()
            time.sleep(4)  # longer than a silent database is waited for
        assert cancelled.result()["status"] == "cancelled"


@pytest.fixture
def fill_disk(clock):
    """Writes to a table then fail with the error that PostgreSQL gives on a full disk."""
    connection.cursor().execute(
        "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$"
    )
    yield lambda table: connection.cursor().execute(
        f"CREATE TRIGGER no_space BEFORE INSERT ON {table} EXECUTE FUNCTION no_space()"
    )
    connection.cursor().execute("DROP FUNCTION no_space CASCADE")


def test_a_full_disk_is_named_in_the_api_on_a_page_and_in_the_log(api, fill_disk, caplog):
    task, pages = one_task(api), api.pages()
    fill_disk("tasks_inbox_taskevent")
    assert api.refusal("POST", f"/tasks/{task}/comments", {"text": "Seen"}) == (503, "disk_full")
    page = pages.post(f"/inbox/tasks/{task}/", {"do": "comment", "comment": "Seen"})
    assert (page.status_code, "The disk is full" in page.text, "The disk is full" in caplog.text) == (503, True, True)


def test_work_that_meets_a_full_disk_is_not_counted_as_failed(api, clock, fill_disk, caplog):
    api.run("id: nap\nsteps: [{id: nap, kind: timer, duration: 1h, next: ask}, {id: ask, kind: task}]")
    work()
    fill_disk("tasks_inbox_task")
    clock.advance("1h")
    work()
    assert (list(Wakeup.objects.values_list("failures", flat=True)), "The disk is full" in caplog.text) == ([0], True)


def test_an_embedded_database_that_stopped_for_lack_of_space_is_explained(api, monkeypatch):
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _, real=shutil.disk_usage: real(data_folder.path())._replace(free=0)
    )
    assert "The disk is full" in doctor.findings_of(doctor.CHECKS["database"])[0].text
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "HOST", "/nowhere")
    assert api.refusal("GET", "/runs") == (503, "disk_full")
    assert "The disk is full" in doctor.findings_of(doctor.CHECKS["database"])[0].text
    with pytest.raises(OperationalError) as raised:
        database.now()
    assert disk.explain(raised.value).startswith("The disk is full")
    assert (disk.is_full(OSError(errno.ENOSPC, "")), disk.is_full(OSError(errno.EIO, ""))) == (True, False)
    monkeypatch.undo()
