"""Real `stepwell` processes."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import urllib3

from tests.support.waiting import eventually

ROOT = Path(__file__).resolve().parents[2]
MANAGE = (sys.executable, str(ROOT / "manage.py"))


def free_port():
    """It is below the ports that the kernel hands out, so that no other test's socket takes it meanwhile."""
    while True:
        with (
            contextlib.suppress(OSError),
            socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(20_000))) as free,
        ):
            return free.getsockname()[1]


class Process:
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)

    @property
    def output(self):
        return self.log.read_text()

    def family(self):
        parent = psutil.Process(self.popen.pid)
        return [parent, *parent.children(recursive=True)]

    def signal_group(self, number):
        """As a terminal does on Ctrl-C."""
        os.killpg(self.popen.pid, number)

    def wait(self):
        return self.popen.wait(90)

    def stop(self):
        self.popen.terminate()
        return self.wait()


class Server(Process):
    """An `up` or a `web`."""

    url = None

    def until_ready(self):
        def ready():
            assert self.popen.poll() is None, self.output
            with contextlib.suppress(urllib3.exceptions.HTTPError):
                return urllib3.request("GET", f"{self.url}/readyz", retries=False).status == 200

        eventually(ready, 120)
        return self

    def api(self, method, path, body=None, token="superuser-token"):
        sent = body if body is None or isinstance(body, str) else json.dumps(body)
        reply = urllib3.request(
            method, f"{self.url}/api/v1{path}", body=sent, headers={"Authorization": f"Bearer {token}"}, timeout=60
        )
        assert reply.status < 300, reply.data
        return reply.json() if reply.data else None

    def run(self, definition, **data):
        workflow = self.api("POST", "/workflows", definition)["id"]
        self.api("POST", f"/workflows/{workflow}/publish")
        return self.api("POST", "/runs", {"workflow": workflow, "input": data})["id"]

    def until(self, run, status):
        return eventually(lambda: (found := self.api("GET", f"/runs/{run}"))["status"] == status and found)


class Processes(contextlib.ExitStack):
    """Keyword arguments are environment variables. None removes one."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.command, self.options, self._count = folder, MANAGE, {}, 0

    def data_folder(self):
        """A new one, which the database's user can reach even if the tests run as root."""
        parent = Path(tempfile.mkdtemp(prefix="stepwell-", dir="/tmp"))
        parent.chmod(0o755)
        self.callback(shutil.rmtree, parent)
        return parent / "data"

    def start(self, *arguments, kind=Process, **variables):
        self._count += 1
        environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
        options = {"cwd": self.folder, "env": environment, **self.options}
        process = kind([*self.command, *arguments], self.folder / f"{self._count}.log", **options)
        self.callback(process.stop)
        return process

    def serve(self, *arguments, port=None, **variables):
        port = port or free_port()
        server = self.start(*arguments, "--port", str(port), kind=Server, **variables)
        server.url = f"http://127.0.0.1:{port}"
        return server.until_ready()

    def finish(self, *arguments, **variables):
        """The exit code and the output."""
        process = self.start(*arguments, **variables)
        return process.wait(), process.output


def survivors(family):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in family if lives(process)]
