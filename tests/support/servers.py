"""Debian's PostgreSQL and PgBouncer, as servers of the tests' own: on loopback, with their own folders."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.processes import ROOT, free_port
from tests.support.waiting import eventually

_NOBODY = pwd.getpwnam("nobody")
_NOT_ROOT = {"user": _NOBODY.pw_uid, "group": _NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
_PATH = os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), "/usr/sbin", os.environ["PATH"]])


def _program(name, package):
    found = shutil.which(name, path=_PATH)
    assert found, f"Install it: apt-get install {package}"
    return found


class _Server(contextlib.AbstractContextManager):
    """It can be stopped, and started again on the same port."""

    def __init__(self, port=None):
        self.port = port or free_port()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stepwell-", dir="/tmp"))
        if _NOT_ROOT:
            os.chown(self.folder, _NOBODY.pw_uid, _NOBODY.pw_gid)
        self.start()
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def start(self):
        with (self.folder / "output").open("a") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log, **_NOT_ROOT)
        eventually(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, self.output

    def crash(self):
        self.process.send_signal(self.fatal)
        self.process.wait()


class _Database(_Server):
    @property
    def url(self):
        return f"postgresql://stepwell@127.0.0.1:{self.port}/postgres"

    def answers(self):
        return psycopg.pq.PGconn.ping(self.url.encode()) == psycopg.pq.Ping.OK

    def rows(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            return connection.execute(statement).fetchall()


class PostgreSQL(_Database):
    fatal = signal.SIGQUIT  # without a checkpoint, so that the next start is a crash recovery

    def command(self):
        if not (self.folder / "data").exists():
            options = ["-D", "data", "--username=stepwell", "--auth=trust", "--encoding=UTF8", "--locale=C", "-N"]
            initdb = [_program("initdb", "postgresql"), *options]
            subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **_NOT_ROOT)
        return [_program("postgres", "postgresql"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]


class PgBouncer(_Database):
    """Set up as the docs say, and with sessions taking turns, so that whatever relies on one session breaks."""

    fatal = signal.SIGKILL

    def __init__(self, database):
        super().__init__()
        self.database = database

    def command(self):
        (self.folder / "users").write_text('"stepwell" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.database.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\nserver_round_robin = 1\nmin_pool_size = 3\n"
            + re.search(r"```ini\n(.*?)```", (ROOT / "docs/operators/production.md").read_text(), re.DOTALL)[1]
        )
        return [_program("pgbouncer", "pgbouncer"), "pgbouncer.ini"]
