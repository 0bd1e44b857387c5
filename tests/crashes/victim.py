"""A process that serves one request, or does a worker's part, and crashes at its nth commit.

The trap is in psycopg, so it meets every commit that writes, however the product makes it. Run as a module, this file
loads Django once, and then forks a victim for each line of its input.
"""

import contextlib
import gc
import json
import os
import signal
import socket
import subprocess
import sys

import django
import psycopg
from django import db
from psycopg.pq import TransactionStatus

from tests.support.processes import ROOT
from tests.support.waiting import eventually

CRASHES = ("killed before", "killed after", "cut off before", "cut off after")


class Victims(contextlib.AbstractContextManager):
    """The test's side. The commits are counted across jobs, from the last `arm`."""

    def __init__(self):
        variables = {"DJANGO_SETTINGS_MODULE": "config.settings", "STEPWELL_MODULES": "tests.support.tools"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._server = subprocess.Popen([sys.executable, "-m", __name__], cwd=ROOT, env=os.environ | variables, **pipes)

    def __exit__(self, *error):
        self._server.communicate()

    def arm(self, crash, commit):
        self._crash, self._left, self.crashed = crash, commit, False

    def work(self, *queues):
        if not self.crashed:
            self._do(queues=queues)

    def send(self, method, path, body, headers):
        """Gives nothing if the request got no answer."""
        if not self.crashed:
            reply = self._do(request=[method, path, body.decode(), headers])
            assert not reply or reply[0] < 500 or reply[0] == 503, reply
            return reply if reply and reply[0] != 503 else None
        return None

    def _do(self, **job):
        print(json.dumps(job | {"crash": self._crash, "commit": self._left}), file=self._server.stdin)
        said = {}
        while "exit" not in said:
            said |= json.loads(self._server.stdout.readline())
        self._left -= said.get("commits", 0)
        self.crashed = self._left <= 0
        assert said["exit"] == (-signal.SIGKILL if self.crashed and "killed" in self._crash else 0)
        eventually(lambda: not self._lives(said.get("backend")))  # it keeps its locks until it has noticed
        return said.get("reply")

    @staticmethod
    def _lives(backend):
        with db.connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [backend])
            return cursor.rowcount


def _say(**what):
    print(json.dumps(what), flush=True)


def _set_trap(crash, fatal):
    execute, commit, count = psycopg.Cursor.execute, psycopg.Connection.commit, 0

    def strike(connection):
        if "killed" in crash:
            os.kill(os.getpid(), signal.SIGKILL)
        with socket.socket(fileno=os.dup(connection.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)
        execute(psycopg.Cursor(connection), "SELECT")  # raises what a lost connection raises

    def trapped_commit(connection):
        nonlocal count
        is_open = connection.info.transaction_status == TransactionStatus.INTRANS
        if not (is_open and connection.pgconn.exec_(b"SELECT pg_current_xact_id_if_assigned()").get_value(0, 0)):
            return commit(connection)
        _say(commits=(count := count + 1), backend=connection.info.backend_pid)
        if count == fatal and "before" in crash:
            strike(connection)
        commit(connection)
        return strike(connection) if count == fatal else None

    def trapped_execute(cursor, *arguments, **options):
        """A statement that would commit by itself gets a transaction, so that there is a moment before its commit."""
        connection = cursor.connection
        if not (connection.autocommit and connection.info.transaction_status == TransactionStatus.IDLE):
            return execute(cursor, *arguments, **options)
        connection.pgconn.exec_(b"BEGIN")
        try:
            return execute(cursor, *arguments, **options)
        finally:
            if not connection.closed:
                trapped_commit(connection)  # which rolls a failed one back

    psycopg.Cursor.execute, psycopg.Connection.commit = trapped_execute, trapped_commit


def _serve():
    gc.disable()
    django.setup()
    from django.test import Client

    from tests.support.bus import work
    from workflows.calls import modules
    from workflows.db import database

    modules.load()
    client = Client(SERVER_NAME="localhost", raise_request_exception=False)
    client.get("/healthz")
    django.urls.resolve("/api/v1/runs")
    for line in sys.stdin:
        job = json.loads(line)
        if victim := os.fork():
            _say(exit=os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]))
            continue
        try:
            _set_trap(job["crash"], job["commit"])
            if "request" in job:
                method, path, body, headers = job["request"]
                reply = client.generic(method, path, body, "application/json", headers=headers)
                _say(reply=[reply.status_code, reply.json()])
            else:
                with contextlib.suppress(*database.UNAVAILABLE):  # in a claim, after which a listener connects again
                    work(*job["queues"])
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)


if __name__ == "__main__":
    _serve()
