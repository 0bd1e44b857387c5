from types import ModuleType

import pytest
from django.db import transaction

from tests.language.helpers import CATALOG
from tests.support.waiting import in_thread, until_blocked
from workflows.publishing import classes, text, versions
from workflows.sdk import Task, Workflow
from workflows.steps.parser import validate

VERSION = "id: flow\nsteps:\n  - {id: ask, kind: task, next: done}\n  - {id: done, kind: end, output: %s}\n"


class Coded(Workflow):
    id = "coded"
    steps = [Task(id="ask")]


MODULE = ModuleType(__name__)
MODULE.Coded = Coded


def test_restoring_adds_a_version_with_the_old_source_and_publishes_nothing(api):
    api.post("/workflows", "# the first\n" + VERSION % "one")
    api.publish(VERSION % "two")
    reply = api.send("POST", "/workflows/flow/versions/1/restore")
    assert (reply.status_code, reply.json()["version"], reply.json()["created_by"]) == (201, 3, api.name)
    assert reply.json()["source"].startswith("# the first")
    assert [each["event"] for each in api.list("/workflows/flow/versions")] == ["restored", "updated", "created"]
    assert api.get("/workflows/flow")["published_version"] == 2
    assert api.refusal("POST", "/workflows/flow/versions/9/restore") == (404, "not_found")


def test_a_version_whose_tool_is_gone_cannot_be_restored(api, tool, monkeypatch):
    tool(lambda *_: None)
    api.post("/workflows", "id: flow\nsteps: [{id: call, kind: call, tool: test.tool}]")
    monkeypatch.undo()
    assert api.refusal("POST", "/workflows/flow/versions/1/restore") == (400, "invalid_definition")


def test_a_deleted_workflow_is_hidden_and_unpublished_and_its_runs_go_on(api):
    run = api.run(VERSION % "one")
    assert api.send("DELETE", "/workflows/flow").status_code == 204
    assert (api.list("/workflows"), len(api.list("/workflows?deleted=true"))) == ([], 1)
    for method, path in (("GET", ""), ("DELETE", ""), ("POST", "/publish"), ("POST", "/versions/1/restore")):
        assert api.refusal(method, f"/workflows/flow{path}") == (404, "not_found")
    assert api.refusal("POST", "/runs", {"workflow": "flow", "version": 1}) == (409, "not_published")
    assert api.refusal("POST", "/workflows", VERSION % "two") == (409, "workflow_deleted")
    api.finish(run, "ask")
    assert api.output(run) == "one"
    back = api.post("/workflows/flow/undelete")
    assert (back["status"], back["version"], back["deleted_at"]) == ("unpublished", 1, None)


def test_another_tenant_and_an_operator_can_change_nothing(api):
    api.publish(VERSION % "one")
    other, operator = api.new_tenant(), api.member("operator", access="operator")
    for method, path in (("DELETE", ""), ("POST", "/undelete"), ("POST", "/versions/1/restore")):
        assert other.refusal(method, f"/workflows/flow{path}")[0] == 404
        assert operator.refusal(method, f"/workflows/flow{path}")[0] == 403
    assert other.refusal("GET", "/workflows/flow/versions/1/diff")[0] == 404


@pytest.mark.parametrize("earlier", [0, 1])
def test_racing_saves_get_distinct_numbers(api, earlier):
    if earlier:
        api.post("/workflows", VERSION % "zero")
    with transaction.atomic():
        first = versions.save(api.tenant, VERSION % "one", "ada")
        second = in_thread(versions.save, api.tenant, VERSION % "two", "bob")
        until_blocked()
    assert [first.workflow.version, second.result().workflow.version] == [earlier + 1, earlier + 2]


def test_a_save_from_an_overtaken_version_is_refused_and_names_who_was_first(api):
    api.post("/workflows?base_version=0", VERSION % "one")
    api.post("/workflows?base_version=1", VERSION % "two")
    reply = api.send("POST", "/workflows?base_version=1", VERSION % "three").json()
    assert reply["code"] == "version_conflict"
    assert f"{api.name} saved version 2" in reply["detail"]
    assert api.refusal("POST", "/workflows?base_version=0", VERSION % "three") == (409, "version_conflict")
    assert api.refusal("POST", "/workflows?base_version=x", VERSION % "three") == (400, "invalid_input")
    assert api.send("POST", "/workflows?base_version=1", VERSION % "two").status_code == 200


def test_a_diff_names_what_changed_and_draws_it(api):
    api.post("/workflows", VERSION % "one")
    api.post("/workflows", "name: Flow\n" + (VERSION % "two").replace("id: ask", "id: check"))
    changes = api.get("/workflows/flow/versions/2/diff")
    assert changes["steps"] == {"added": ["check"], "removed": ["ask"], "changed": ["done"]}
    assert changes["header"]["added"] == ["name"]
    assert "\n-  - {id: done, kind: end, output: one}\n" in changes["text"]
    assert api.get("/workflows/flow/versions/1/diff?against=2")["steps"]["added"] == ["ask"]
    assert api.get("/workflows/flow/versions/1/diff")["text"] == ""
    picture = api.send("GET", "/workflows/flow/versions/2/diff.svg").text
    for mark in (
        '"step-ask" class="node removed"',
        '"step-check" class="node added"',
        '"edge removed"',
        '"edge added"',
    ):
        assert mark in picture


def test_workflows_are_found_by_the_connection_of_a_trigger(api):
    api.post("/workflows", "triggers: [{id: hook, kind: event, connection: gh}]\n" + VERSION % "one")
    assert [len(api.list(f"/workflows?connection={name}")) for name in ("gh", "bank")] == [1, 0]


def test_a_deleted_class_stays_deleted_when_a_node_starts(api, monkeypatch):
    classes.publish_changed(api.tenant, [MODULE])
    api.send("DELETE", "/workflows/coded")
    monkeypatch.setattr(Coded, "name", "Changed", raising=False)
    classes.publish_changed(api.tenant, [MODULE])
    assert api.list("/workflows") == []
    api.post("/workflows/coded/undelete")
    classes.publish_changed(api.tenant, [MODULE])
    assert api.get("/workflows/coded")["published_version"] == 2
    assert api.post("/workflows/coded/versions/1/restore")["from_class"]
    assert "\n+name: Changed\n" in api.get("/workflows/coded/versions/2/diff")["text"]


def test_a_definition_written_out_as_yaml_reads_back_the_same():
    shared = ["no", "1e3", "0o7", "007", "", " a", "a: b", "null", "x\ny", "\x85é\u2028", "2030-01-31", 1e22, -0.5]
    document = {"id": "w", "steps": [{"id": "a", "kind": "end", "output": {"<<": shared, "1": shared}}]}
    assert validate(text.as_yaml(document), CATALOG).accepted()["steps"] == document["steps"]


def test_a_draft_that_drops_a_connection_does_not_hide_that_the_published_version_uses_it(api):
    api.publish("id: pay\nsteps: [{id: pay, kind: call, tool: http.request, connection: bank}]")
    api.post("/workflows", "id: pay\nsteps: [{id: pay, kind: end}]")
    assert api.refusal("POST", "/workflows/pay/unpublish", {"version": 9}) == (404, "not_found")
    assert [found["id"] for found in api.list("/workflows?connection=bank")] == ["pay"]
    api.post("/workflows/pay/publish")
    assert api.list("/workflows?connection=bank") == []
