"""`stepwell up` with a database of its own."""

import re
import signal
import socket
import subprocess
import sys

import psycopg
import pytest

from tests.support.processes import MANAGE, ROOT, free_port, survivors
from tests.support.waiting import eventually

NAP = """
id: nap
steps:
  - {id: nap, kind: timer, until: "${ input.until }", next: done}
  - {id: done, kind: end, output: rested}
"""


def claim_from_the_readme(server, token):
    (command,) = re.findall(r"```sh\n(curl .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    body = re.search(r"-d '(.*)'", command, re.DOTALL)[1]
    assert "http://127.0.0.1:8000/api/v1/runs" in command
    return server.api("POST", "/runs", body, token)["id"]


@pytest.mark.servers
def test_ctrl_c_leaves_no_process_and_the_next_start_has_lost_nothing(processes):
    folder = processes.data_folder()
    own = {"STEPWELL_DATA_DIR": folder, "STEPWELL_SECRET_KEY": None, "STEPWELL_ALLOWED_NETWORKS": None}
    first = processes.serve("up", "--demo", **own)
    token = eventually(lambda: re.search(r"STEPWELL_TOKEN=(\S+)", first.output))[1]
    claim = claim_from_the_readme(first, token)
    first.until(claim, "waiting")
    nap = first.run(NAP, until="2099-01-01T00:00:00Z")

    code, output = processes.finish("up", "--port", str(free_port()), **own)
    assert (code, f"is in use by another `stepwell up` (process {first.popen.pid})" in output) == (1, True)
    assert (folder / "secret-key").stat().st_mode & 0o077 == 0
    with psycopg.connect(host=str(folder / "socket"), user="stepwell", autocommit=True) as database:
        assert database.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = 'stepwell'").fetchone()[0] < 40
        # The clock jumps with the next start of PostgreSQL, so the timer falls due while nothing runs.
        database.execute(
            "CREATE OR REPLACE FUNCTION stepwell_now() RETURNS timestamptz LANGUAGE sql RETURN clock_timestamp() + "
            f"CASE WHEN pg_postmaster_start_time() > '{database.execute('SELECT now()').fetchone()[0]}' "
            "THEN interval '80 years' ELSE interval '0' END"
        )
    family = first.family()
    first.signal_group(signal.SIGINT)
    assert (first.wait(), survivors(family)) == (0, [])
    assert "Traceback" not in first.output
    assert list(processes.folder.glob("*[!g]")) == []  # it left nothing in the current folder but the tests' logs

    second = processes.serve("up", "--demo", **own)
    assert second.until(nap, "completed")["output"] == "rested"
    assert "shown only once" in first.output
    assert "shown only once" not in second.output
    assert second.api("GET", f"/runs/{claim}", token=token)["waiting_on"][0]["step"] == "review"

    family = second.family()
    second.popen.kill()
    eventually(lambda: not survivors(family))
    assert processes.serve("up", "--workers", "0", **own).api("GET", f"/runs/{nap}")["status"] == "completed"


@pytest.mark.servers
def test_a_terminal_keeps_the_logins_on_screen_and_gets_a_users_own_failure_as_text(processes):
    processes.command = (sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", *MANAGE)
    processes.options = {"stdin": subprocess.DEVNULL}
    own = {"STEPWELL_DATA_DIR": processes.data_folder(), "STEPWELL_ADMIN_PASSWORD": None, "STEPWELL_LOG_FORMAT": None}
    demo = processes.serve("up", "--demo", **own)
    processes.callback(demo.wait)
    processes.callback(demo.family()[1].terminate)
    eventually(lambda: len(demo.api("GET", "/incidents")["results"]) >= 2, 120)  # a sample's, and a story's
    screen = demo.output.rstrip().splitlines()[-23:]
    assert f"  Portal  {demo.url}/admin/" in screen
    assert screen[-1].split()[:2] == ["admin", re.search(r"password +(\S+)", demo.output)[1]]

    claim = {"claim_id": "C-9", "amount": 310, "account": "closed"}
    run = demo.api("POST", "/runs", {"workflow": "claim", "input": claim})["id"]
    eventually(lambda: re.search(rf"WARNING workflows.calls\S+ Attempt 1 of `pay` failed .* run={run}", demo.output))


def test_up_names_a_taken_port(processes):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, output = processes.finish("up", "--port", str(port), STEPWELL_DATA_DIR=processes.data_folder())
    assert (code, f"port {port} of 127.0.0.1: it is already in use" in output) == (1, True)


def test_up_names_an_unreachable_database_and_not_its_password(processes):
    url = f"postgresql://stepwell:hunter2@127.0.0.1:{free_port()}/stepwell"
    code, output = processes.finish("up", "--port", str(free_port()), DATABASE_URL=url)
    assert (code, "Cannot reach the database in DATABASE_URL" in output, "Connection refused" in output) == (
        1,
        True,
        True,
    )
    assert "hunter2" not in output
    assert "Traceback" not in output
