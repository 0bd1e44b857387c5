"""Stepwell, DBOS and Absurd behind one interface. Each has a worker of its own, and a database on one PostgreSQL.

Every start has an idempotency key, so that it is safe to repeat.
"""

import os
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import absurd_sdk
import psycopg
from dbos import DBOSClient
from django.conf import settings

from tests.bench.figures import BINARIES, CLIENTS, THREE_STEPS, completed, publish, start_worker
from tests.support.processes import Process
from tests.support.waiting import eventually
from workflows import sdk
from workflows.db import database
from workflows.models import Timer

HEAR = """
id: hear
steps:
  - {id: hear, kind: signal, signal: go, timeout: 1d, next: act}
  - {id: act, kind: call, tool: test.time, set: {at: "${ result }"}}
"""
NAP = """
id: nap
steps:
  - {id: nap, kind: timer, duration: 2s, next: act}
  - {id: act, kind: call, tool: test.time, set: {at: "${ result }"}}
"""


@dataclass(frozen=True)
class Ended:
    id: str
    created: float
    ended: float
    output: dict | None


class Stepwell:
    name = "Stepwell"

    def __init__(self, server, proxy=None):
        self.worker = server.worker
        if proxy:
            self.worker.stop()
            self.worker = start_worker(server.processes, DATABASE_URL=proxy.url)
        for definition in (THREE_STEPS, HEAR, NAP):
            publish(definition)

    def start(self, workflow):
        return sdk.start(workflow, {}, idempotency_key=str(uuid.uuid4())).id

    def signal(self, run):
        sdk.signal(run, "go")

    def until_waiting(self, runs):
        """A start returns when the run waits."""

    def finish(self, runs, pause=0.5):
        return [
            Ended(str(run.id), run.created_at.timestamp(), run.ended_at.timestamp(), run.snapshot.output)
            for run in completed(runs, pause)
        ]

    def due(self, runs):
        return {str(timer.run_id): timer.due_at.timestamp() for timer in Timer.objects.filter(run__in=runs)}


class Dbos:
    name = "DBOS"

    def __init__(self, server, proxy=None):
        url = _new_database("dbos")
        own = proxy.url.replace("/stepwell?", "/dbos?") if proxy else url
        self.worker = _start_worker(server, "dbos_worker", own)
        self._client = DBOSClient(system_database_url=url, system_database_pool_size=CLIENTS)
        self._connection = server.processes.enter_context(psycopg.connect(url, autocommit=True))

    def start(self, workflow):
        options = {"queue_name": "bench", "workflow_name": workflow, "workflow_id": str(uuid.uuid4())}
        return self._client.enqueue(options).get_workflow_id()

    def signal(self, run):
        self._client.send(run, None, "go")

    def until_waiting(self, runs):
        """It records a wait's timeout as it begins to wait."""
        eventually(lambda: len(self._sleeps(runs)) == len(runs), 600)

    def finish(self, runs, pause=0.5):
        unfinished = "SELECT FROM dbos.workflow_status WHERE workflow_uuid = ANY(%s) AND status <> 'SUCCESS' LIMIT 1"
        _await(self._connection, unfinished, runs, pause)
        return [
            Ended(run.workflow_id, run.created_at / 1000, run.updated_at / 1000, run.output)
            for run in self._client.list_workflows(workflow_ids=runs)
        ]

    def due(self, runs):
        return {run: self._client.list_workflow_steps(run)[0]["output"] for run in runs}

    def _sleeps(self, runs):
        return self._connection.execute(
            "SELECT FROM dbos.operation_outputs WHERE workflow_uuid = ANY(%s) AND function_name = 'DBOS.sleep'", [runs]
        ).fetchall()


class Absurd:
    name = "Absurd"

    def __init__(self, server):
        self._url, self._clients = _new_database("absurd"), threading.local()
        with_psql = os.environ | {"PATH": f"{BINARIES}:{os.environ['PATH']}"}
        init = [Path(sys.executable).with_name("absurdctl"), "init", "-d", self._url]
        subprocess.run(init, env=with_psql, check=True, capture_output=True)
        self.worker = _start_worker(server, "absurd_worker", self._url)
        self._connection = server.processes.enter_context(psycopg.connect(self._url, autocommit=True))

    def start(self, workflow):
        """A client is one connection, so each thread has its own."""
        if not hasattr(self._clients, "own"):
            self._clients.own = absurd_sdk.Absurd(self._url, queue_name="bench")
        return self._clients.own.spawn(workflow, {}, queue="bench", idempotency_key=str(uuid.uuid4()))["run_id"]

    def finish(self, runs, pause=0.5):
        unfinished = "SELECT FROM absurd.r_bench WHERE run_id = ANY(%s) AND state <> 'completed' LIMIT 1"
        _await(self._connection, unfinished, runs, pause)
        times = "SELECT run_id, created_at, completed_at FROM absurd.r_bench WHERE run_id = ANY(%s)"
        return [
            Ended(run, created.timestamp(), ended.timestamp(), None)
            for run, created, ended in self._connection.execute(times, [runs])
        ]


def _new_database(name):
    with database.connect("bench") as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://stepwell@/{name}?host={settings.DATABASES['default']['HOST']}"


def _start_worker(server, module, url):
    worker = Process([sys.executable, "-m", f"tests.bench.{module}", url], server.processes.folder / module)
    server.processes.callback(worker.popen.kill)
    eventually(lambda: "ready" in worker.output, 120)
    return worker


def _await(connection, unfinished, runs, pause):
    for some in (runs[-1:], runs):
        while connection.execute(unfinished, [some]).fetchall():
            time.sleep(pause)
