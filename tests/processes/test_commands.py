"""The commands one by one, on the tests' own database."""

import http.client
import json
import signal

import pytest
import urllib3

from tests.support.api import Api
from tests.support.processes import free_port
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

FLOWS = """
from workflows.sdk import End, Workflow

class Greeting(Workflow):
    id = "{id}"
    steps = [End(id="done", output="{output}")]
"""


def test_validate_needs_no_database_and_names_file_line_and_column(processes, tmp_path):
    (tmp_path / "good.yaml").write_text("id: a\nsteps: [{id: b, kind: call, tool: http.request, input: {url: u}}]")
    (tmp_path / "bad.yaml").write_text("id: a\nsteps:\n  - id: b\n    kind: call\n    tool: http.reqest\n")
    nowhere = {"STEPWELL_DATA_DIR": tmp_path / "data", "STEPWELL_SECRET_KEY": None}
    assert processes.finish("validate", "good.yaml", **nowhere) == (0, "")
    code, output = processes.finish("validate", "good.yaml", "bad.yaml", "gone.yaml", **nowhere)
    assert (code, output.splitlines()) == (
        1,
        [
            "bad.yaml:5:11: unknown_tool: There is no tool `http.reqest`. Did you mean `http.request`?",
            "gone.yaml:1:1: unreadable: No such file or directory.",
        ],
    )
    assert not (tmp_path / "data").exists()


def test_a_command_says_that_no_up_is_running(processes):
    code, output = processes.finish("worker", STEPWELL_DATA_DIR=processes.data_folder())
    assert (code, output.count("\n"), "No `stepwell up`" in output) == (1, 1, True)


def test_a_node_with_another_key_refuses_to_start(clock, processes):
    code, output = processes.finish("worker", STEPWELL_SECRET_KEY="another")
    assert (code, "STEPWELL_SECRET_KEY" in output, "Traceback" in output) == (1, True, False)


def test_a_module_that_is_not_there_is_named(processes):
    code, output = processes.finish("validate", "x", STEPWELL_MODULES="tools.py")
    assert (code, "STEPWELL_MODULES names `tools.py`" in output) == (1, True)


@pytest.mark.servers
def test_nodes_that_start_at_once_publish_a_class_once_and_an_invalid_one_stops_them(clock, processes, tmp_path):
    (tmp_path / "flows.py").write_text(FLOWS.format(id="greeting", output="hello"))
    nodes = [processes.start("web", "--port", str(free_port()), STEPWELL_MODULES="flows") for _ in range(2)]
    eventually(lambda: all("Serving" in node.output for node in nodes))
    published = Api.superuser().get("/workflows/greeting")
    assert (published["version"], published["published_version"]) == (1, 1)

    (tmp_path / "broken.py").write_text(FLOWS.format(id="broken", output="${ state.missing }"))
    code, output = processes.finish("worker", STEPWELL_MODULES="broken")
    assert (code, "broken.py:6:" in output, "unknown_variable" in output) == (1, True, True)


@pytest.mark.servers
def test_web_reads_chunked_bodies_refuses_huge_ones_and_outlives_its_database(api, processes):
    api.publish("id: quick\nsteps: [{id: done, kind: end, output: '${ input.n }'}]")
    with Proxy() as proxy:
        web = processes.serve("web", DATABASE_URL=proxy.url)

        def post(body):
            connection = http.client.HTTPConnection(web.url.removeprefix("http://"))
            connection.request("POST", "/api/v1/runs", body, {"Authorization": f"Bearer {api.token}"})
            reply = connection.getresponse()
            return reply.status, json.load(reply)

        assert post(iter([b'{"workflow": "quick",', b' "input": {"n": 3}}']))[1]["output"] == 3
        assert [post(body)[0] for body in (b" " * (20 << 20), iter([b" " * (5 << 20)]))] == [413, 413]

        proxy.down = True
        proxy.cut()
        status, problem = post(b"{}")
        assert (status, problem["code"]) == (503, "database_unavailable")
        assert [urllib3.request("GET", web.url + path, retries=False).status for path in ("/healthz", "/readyz")] == [
            200,
            503,
        ]
        proxy.down = False
        eventually(lambda: post(b'{"workflow": "quick", "input": {"n": 4}}')[0] == 201)
        web.popen.send_signal(signal.SIGTERM)
        assert web.wait() == 0
