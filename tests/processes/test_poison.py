"""Real nodes under a cap on memory: every limit refuses, and a poisoned run harms no other."""

import resource

import pytest
import urllib3

from tests.language.hostile import doubling, nested
from tests.support.processes import survivors
from tests.support.waiting import eventually

pytestmark = pytest.mark.servers

MEMORY = 1 << 30
NAP = {"id": "nap", "kind": "timer", "duration": "1ms", "next": "work"}
BOMB = "${ " + doubling("'text'", "x+x+x+x+x+x+x+x", 11, "size(x)") + " }"
POISON = {  # the step that a worker comes to, and the limit that its incident names
    "bomb": ({"kind": "assign", "set": {"x": BOMB}}, "STEPWELL_MAX_COST"),
    "swell": ({"kind": "assign", "set": {"s": "${ state.s + state.s }"}, "next": "work"}, "STEPWELL_MAX_DATA_BYTES"),
    "burrow": ({"kind": "assign", "set": {"s": "${ [state.s] }"}, "next": "work"}, "STEPWELL_MAX_JSON_DEPTH"),
    "crowd": ({"kind": "task", "each": {"items": "${ lists.range(10001) }"}}, "STEPWELL_MAX_EACH_ITEMS"),
    "breed": ({"kind": "subworkflow", "workflow": "breed"}, "STEPWELL_MAX_CHILD_DEPTH"),
    "spin": ({"kind": "assign", "next": "work"}, "max_loop_iterations"),
}
GRIND = {"kind": "assign", "set": {"s": "${ size(lists.range(900000)) }"}, "next": "work"}


def workflow(name, step, **more):
    return {"id": name, "state": {"s": "seed"}, "steps": [NAP, {"id": "work", **step}], **more}


def test_poisoned_runs_stop_at_their_limits_while_the_nodes_and_other_runs_go_on(api, processes):
    processes.options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    worker, web = processes.start("worker"), processes.serve("web", STEPWELL_ADMIN_TOKEN=None)
    healthy = api.publish(workflow("healthy", {"kind": "end"}))

    def post(path, body):
        sent = {"body": body} if isinstance(body, bytes) else {"json": body}
        headers = {"Authorization": f"Bearer {api.token}"}
        return urllib3.request("POST", f"{web.url}/api/v1{path}", headers=headers, timeout=60, **sent)

    def completes():
        run = post("/runs", {"workflow": healthy}).json()["id"]
        eventually(lambda: api.get(f"/runs/{run}")["status"] == "completed")

    completes()
    nodes = worker.family() + web.family()
    grinding = api.run(workflow("grind", GRIND, max_loop_iterations=100_000))
    for name, (step, _) in POISON.items():
        api.run(workflow(name, step))
    api.publish({"id": "early", "state": {"x": BOMB}, "steps": [{"id": "done", "kind": "end"}]})
    forking = {
        "properties": {"a": {"$ref": "#/$defs/a"}},
        "$defs": {"a": {"allOf": [{"items": {"$ref": "#/$defs/a"}}] * 2}},
    }
    api.publish(workflow("strict", {"kind": "end"}, input_schema=forking))
    for path, body, limit in (
        ("/runs", {"workflow": "early"}, "STEPWELL_MAX_COST"),
        ("/runs", {"workflow": "strict", "input": {"a": nested(50)}}, "STEPWELL_MAX_COST"),
        ("/runs", b" " * ((4 << 20) + 1), "STEPWELL_MAX_DATA_BYTES"),
        ("/runs", b"[" * (4 << 20), "STEPWELL_MAX_JSON_DEPTH"),
        ("/workflows", b"#" * ((1 << 20) + 1), "STEPWELL_MAX_DEFINITION_BYTES"),
        ("/workflows", {"id": "long", "steps": [{}] * 2_001}, "STEPWELL_MAX_STEPS"),
    ):
        refusal = post(path, body)
        assert refusal.status in (400, 413)
        assert limit in refusal.data.decode()
    for name, (_, limit) in POISON.items():
        completes()
        (incident,) = eventually(lambda name=name: api.list(f"/incidents?workflow={name}"), 120)
        assert limit in incident["error"]["message"]
    assert api.get(f"/runs/{grinding}")["status"] == "running"
    assert post(f"/runs/{grinding}/cancel", {"reason": "Enough."}).json()["status"] == "cancelled"
    assert survivors(nodes) == nodes
    assert api.list("/dead-letters") == []
