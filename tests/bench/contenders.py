"""Stepwell and DBOS behind one interface, each with a worker of its own and a database on the same PostgreSQL."""

import sys
import time
from dataclasses import dataclass

import psycopg
from dbos import DBOSClient
from django.conf import settings

from tests.bench.figures import CLIENTS, THREE_STEPS, completed, publish, start_worker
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
        return sdk.start(workflow, {}).id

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
        with database.connect("bench") as connection:
            connection.execute("CREATE DATABASE dbos")
        url = f"postgresql://stepwell@/dbos?host={settings.DATABASES['default']['HOST']}"
        own = proxy.url.replace("/stepwell?", "/dbos?") if proxy else url
        self.worker = Process([sys.executable, "-m", "tests.bench.dbos_worker", own], server.processes.folder / "dbos")
        server.processes.callback(self.worker.popen.kill)
        eventually(lambda: "ready" in self.worker.output, 120)
        self._client = DBOSClient(system_database_url=url, system_database_pool_size=CLIENTS)
        self._connection = server.processes.enter_context(psycopg.connect(url, autocommit=True))

    def start(self, workflow):
        return self._client.enqueue({"queue_name": "bench", "workflow_name": workflow}).get_workflow_id()

    def signal(self, run):
        self._client.send(run, None, "go")

    def until_waiting(self, runs):
        """It records a wait's timeout as it begins to wait."""
        eventually(lambda: len(self._sleeps(runs)) == len(runs), 600)

    def finish(self, runs, pause=0.5):
        unfinished = "SELECT FROM dbos.workflow_status WHERE workflow_uuid = ANY(%s) AND status <> 'SUCCESS' LIMIT 1"
        for some in (runs[-1:], runs):
            while self._connection.execute(unfinished, [some]).fetchall():
                time.sleep(pause)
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
