"""A version that was stored under laxer rules goes on, though its text would now be refused."""

import inspect
import sys
from types import ModuleType

import pytest

from workflows import sdk
from workflows.errors import Refused
from workflows.language.validation import Report
from workflows.publishing import catalog, classes, releases, versions
from workflows.steps.parser import check

TEXT = "id: lax\nsteps: [{id: ask, kind: task, outcomes: [approve, reject], next: done}, {id: done, kind: end}]"
ASK = {"id": "ask", "kind": "task", "outcomes": ["approve", "reject"], "next": [{"to": "done"}]}
STORED = Report([], [], {"format": 1, "id": "lax", "steps": [ASK, {"id": "done", "kind": "end"}]})


class Lax(sdk.Workflow):
    id = "lax"
    steps = (sdk.Task("ask", outcomes=["approve", "reject"]), sdk.End("done"))


def test_it_can_be_restored_started_and_exported_as_a_test(api):
    versions.store(api.tenant, STORED, TEXT, "ann")
    assert api.send("POST", "/workflows", TEXT).status_code == 400
    restored = api.post("/workflows/lax/versions/1/restore")
    assert restored["graph_hash"] == api.get("/workflows/lax/versions/1")["graph_hash"]
    api.post("/workflows/lax/publish")
    api.finish(run := api.start("lax"), "ask", "reject")
    names = {}
    exec(api.send("GET", f"/runs/{run}/test.py").text, names)
    (exported,) = [value for name, value in names.items() if name.startswith("test_")]
    exported()


def test_an_unchanged_class_does_not_keep_a_node_from_starting(api, caplog):
    modules = [sys.modules[__name__]]
    with pytest.raises(Refused, match="unread_outcome"):
        classes.publish_changed(api.tenant, modules)
    versions.store(api.tenant, STORED, inspect.getsource(Lax), "(python)", from_class=True)
    releases.publish(api.tenant, "lax", None, "(python)")
    classes.publish_changed(api.tenant, modules)
    assert "unread_outcome" in caplog.text
    assert api.get("/workflows/lax")["version"] == 1


class Halves(sdk.Workflow):
    id = "halves"
    steps = (sdk.End("done", output="${ input.n / 2 }"),)


@pytest.mark.parametrize(("edit", "half"), [("", 3), ("# edited since", 3.5)])
def test_a_class_divides_as_it_did_until_it_is_edited(api, caplog, edit, half):
    module = ModuleType(__name__)
    module.Halves = Halves
    document = check(Halves, catalog.of(api.tenant))[1].accepted() | {"format": 1}
    versions.store(api.tenant, Report([], [], document), inspect.getsource(Halves) + edit, "(python)", from_class=True)
    releases.publish(api.tenant, "halves", None, "(python)")
    classes.publish_changed(api.tenant, [module])
    assert api.output(api.start("halves", n=7)) == half
    assert ("stays in format 1" in caplog.text) == (not edit)
