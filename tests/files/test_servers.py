"""Files through the real web server, real workers and a real S3 server."""

import hashlib
import io
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import urllib3
from django.db import transaction

from tests.files.helpers import PDF, content, upload
from tests.files.test_retention import DONE, run_job
from tests.support import seaweed
from tests.support.bus import work
from tests.support.processes import ROOT, free_port
from workflows.files import bucket as stepwells
from workflows.files import uploads

pytestmark = pytest.mark.servers
TOKEN = {"Authorization": "Bearer superuser-token"}
THERE_AND_BACK = """
id: large
steps:
  - {id: copy, kind: call, tool: files.copy, input: {scan: "${ input.scan }"}, set: {copy: "${ result }"}, next: put}
  - {id: put, kind: call, tool: http.request, input: {method: PUT, url: "${ input.url }", body: "${ state.copy }"},
     set: {back: "${ result.body }"}}
"""


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with seaweed.serving(tmp_path_factory.mktemp("seaweed")) as running:
        yield running


@pytest.fixture
def in_bucket(bucket, settings, monkeypatch):
    for name, value in bucket.variables.items():
        monkeypatch.setenv(name, value)
    settings.STEPWELL_S3_BUCKET = bucket.variables["STEPWELL_S3_BUCKET"]
    yield bucket
    stepwells._storage.cache_clear()


class Echo(BaseHTTPRequestHandler):
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def send(server, body):
    return urllib3.request("POST", f"{server.url}/api/v1/files?name=a.bin", body=body, headers=TOKEN, timeout=60).json()


def fetch(server, file):
    return urllib3.request("GET", f"{server.url}/api/v1/files/{file['file']}/content", headers=TOKEN, timeout=60).data


def peaks(server):
    """The most memory that each of Stepwell's processes has ever had, in MB."""
    own = (each for each in server.family() if "postgres" not in each.name())
    texts = {each.pid: Path(f"/proc/{each.pid}/status").read_text() for each in own}
    return {pid: int(text.partition("VmHWM:")[2].split()[0]) // 1024 for pid, text in texts.items() if "VmHWM" in text}


@pytest.mark.parametrize("where", ["database", "bucket"])
def test_100_mb_pass_through_every_process_in_constant_memory(processes, bucket, where):
    variables = {"STEPWELL_MODULES": "tests.files.large_tools", "PYTHONPATH": ROOT}
    variables |= bucket.variables if where == "bucket" else {}
    server = processes.serve("up", "--workers", "1", STEPWELL_DATA_DIR=processes.data_folder(), **variables)
    with HTTPServer(("127.0.0.1", 0), Echo) as echo:
        memory = []
        for body in (os.urandom(1_000), os.urandom(100 << 20)):
            threading.Thread(target=echo.handle_request, daemon=True).start()
            run = server.run(THERE_AND_BACK, scan=send(server, body), url=f"http://127.0.0.1:{echo.server_port}/")
            back = server.until(run, "completed")["state"]["back"]
            assert hashlib.sha256(fetch(server, back)).hexdigest() == back["sha256"] == hashlib.sha256(body).hexdigest()
            memory.append(peaks(server))
    growth = {pid: memory[1][pid] - before for pid, before in memory[0].items() if pid in memory[1]}
    print("Growth in MB:", growth)
    assert len(growth) > 3
    assert max(growth.values()) < 40, growth


def test_a_backup_brings_back_what_the_bucket_has_lost(processes, bucket):
    old, new = ({"STEPWELL_DATA_DIR": processes.data_folder()} for _ in range(2))
    file = send(processes.serve("up", "--workers", "0", **old, **bucket.variables), PDF)
    assert processes.finish("backup", "all.zip", **old, **bucket.variables)[0] == 0
    bucket.lose("default", file["file"])
    code, output = processes.finish("restore", "all.zip", **new)
    assert (code, "Set STEPWELL_S3_BUCKET" in output) == (1, True)
    assert processes.finish("restore", "all.zip", **new, **bucket.variables)[0] == 0
    assert fetch(processes.serve("up", "--workers", "0", **new, **bucket.variables), file) == PDF


def test_the_bucket_keeps_no_object_that_no_file_stands_for(api, clock, in_bucket):
    kept, deleted = upload(api), upload(api)
    api.run("id: open\nsteps: [{id: ask, kind: task}]", file=kept)
    api.run(DONE, file=deleted)
    with transaction.atomic():
        undone = uploads.upload(api.tenant, api.name, "a.pdf", io.BytesIO(PDF))
        transaction.set_rollback(True)
    assert in_bucket.keys(api.tenant) == {kept["file"], deleted["file"], str(undone.id)}
    api.post("/retention-policies", {"days": 1})
    clock.advance("2d")
    work()
    assert in_bucket.keys(api.tenant) == {kept["file"], deleted["file"]}
    run_job(api, "retention")
    assert (in_bucket.keys(api.tenant), content(api, kept)) == ({kept["file"]}, PDF)


def test_a_bucket_that_fails_gives_503_and_no_file(api, in_bucket, monkeypatch):
    file, lost = upload(api), upload(api)
    in_bucket.lose(api.tenant, lost["file"])
    assert api.refusal("GET", f"/files/{lost['file']}/content") == (503, "file_unavailable")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    for name, value in (("AWS_SECRET_ACCESS_KEY", "wrong"), ("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")):
        monkeypatch.setenv(name, value)
        stepwells._storage.cache_clear()
        assert api.refusal("POST", "/files?name=a", b"a") == (503, "file_unavailable")
        assert content(api, file) == api.pages().get(f"/inbox/files/{file['file']}/").status_code == 503
