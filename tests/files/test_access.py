"""Who may read a file, and who may give it to a run."""

import uuid

import pytest

from tests.access.test_cases import export
from tests.bulk import helpers as bulk
from tests.connectors.webhooks.helpers import Hook, connect
from tests.files.helpers import PDF, TWO_TEAMS, content, errors, upload
from tests.support.bus import work

STUCK = """
id: stuck
steps:
  - {id: wait, kind: signal, signal: go, next: fail}
  - {id: fail, kind: assign, set: {x: "${ input.missing }"}}
"""


@pytest.fixture
def private(api):
    return upload(api.member("owner"))


def test_a_file_is_read_by_those_who_may_see_its_case(api):
    clerk, payer, other = api.member("a", "claims"), api.member("b", "finance"), api.member("c", "fraud")
    viewer, photo, scan = api.member("v", access="viewer"), upload(api), upload(clerk)
    run = api.run(TWO_TEAMS, photos=[photo])
    attached = {"file": clerk.post(f"/tasks/{api.task(run, 'check')}/attachments?name=a.pdf", PDF)["id"]}
    assert [content(each, photo) for each in (clerk, viewer, payer, other)] == [PDF, PDF, 404, 404]
    clerk.finish(run, "check", scan=scan)
    assert [content(payer, each) for each in (photo, scan, attached)] == [PDF] * 3
    assert [content(other, each) for each in (photo, scan, attached)] == [404] * 3


def test_children_and_successors_share_the_cases_files(api):
    api.publish("id: last\nsteps: [{id: ask, kind: task, roles: [finance]}]")
    api.publish("id: child\nsteps: [{id: on, kind: continue_with, workflow: last}]")
    payer, file = api.member("b", "finance"), upload(api)
    api.run("id: parent\nsteps: [{id: sub, kind: subworkflow, workflow: child}]", file=file)
    work()
    assert content(payer, file) == PDF


def test_no_door_takes_a_file_that_the_sender_cannot_read(api, private):
    claim, stuck = api.run(TWO_TEAMS), api.run(STUCK)
    clerk = api.member("a", "claims")
    start, foreign = {"workflow": "claim", "input": {"a": [private]}}, upload(api.new_tenant())
    assert errors(api, "/runs", start) == [("input.a[0]", "unknown_file")]
    for file in (foreign, private | {"file": str(uuid.uuid4())}):
        assert errors(api, "/runs", start | {"input": {"a": file}}) == [("input.a", "unknown_file")]
    batch = api.post("/runs/batch", {"runs": [start, start | {"input": {"a": upload(api)}}]})["results"]
    assert [each["created"] for each in batch] == [False, True]
    signal = {"name": "go", "payload": private}
    assert errors(api, f"/runs/{stuck}/signals", signal) == [("payload", "unknown_file")]
    assert errors(api, "/signals", signal | {"key": "k"}) == [("payload", "unknown_file")]
    answer = {"data": {"a": private}}
    assert errors(clerk, f"/tasks/{api.task(claim, 'check')}/complete", answer) == [("data.a", "unknown_file")]
    api.signal(stuck, "go")
    api.publish(STUCK.replace("go,", "on,"))
    incident, edit = api.incident(stuck)["id"], {"state": {"missing": private}}
    assert errors(api, f"/incidents/{incident}/retry", edit) == [("state.missing", "unknown_file")]
    assert errors(api, f"/incidents/{incident}/skip", {"result": private}) == [("result", "unknown_file")]
    assert errors(api, f"/runs/{stuck}/migrate", edit | {"version": 2}) == [("state.missing", "unknown_file")]
    api.post(f"/runs/{stuck}/terminate")
    assert errors(api, f"/runs/{stuck}/restart", edit | {"step": "wait"}) == [("state.missing", "unknown_file")]
    assert (content(api, private), content(clerk, private), len(api.open_tasks(claim))) == (404, 404, 1)


def test_a_description_that_differs_from_the_stored_file_is_refused(api):
    workflow, file = api.publish(TWO_TEAMS), upload(api)
    for forged in ({"name": "a.png"}, {"size": 1}, {"content_type": "image/png"}, {"sha256": "0" * 64}):
        start = {"workflow": workflow, "input": {"a": file | forged}}
        assert errors(api, "/runs", start) == [("input.a", "altered_file")]


def test_a_description_that_an_expression_builds_gives_no_access_not_even_in_a_child_or_a_restart(api, private):
    api.publish("id: child\nsteps: [{id: done, kind: end, output: {doc: '${ input.doc }'}}]")
    forger = """
    id: forger
    steps:
      - {id: build, kind: assign, next: sub,
         set: {doc: {file: "${ input.id }", name: scan.pdf, size: "${ input.size }",
                     content_type: application/pdf, sha256: "${ input.digest }"}}}
      - {id: sub, kind: subworkflow, workflow: child, input: {doc: "${ state.doc }"}}
    """
    run = api.run(forger, id=private["file"], size=private["size"], digest=private["sha256"])
    assert api.settled(run)["state"]["doc"] == private
    assert api.settled(api.post(f"/runs/{run}/restart", {"step": "sub", "repeat": ["sub"]})["id"])["state"]["doc"]
    assert content(api, private) == 404


def test_a_signal_by_key_brings_its_file_into_the_case_that_takes_it(api):
    viewer, file = api.member("v", access="viewer"), upload(api)
    api.post("/signals", {"name": "scan", "key": "C-1", "payload": {"doc": file}})
    assert content(viewer, file) == 404
    api.settled(api.run("id: waits\nsteps: [{id: wait, kind: signal, signal: scan, key: C-1}]"))
    assert content(viewer, file) == PDF


def test_a_webhook_and_a_bulk_action_bring_no_file_that_their_sender_cannot_read(api, clock, private):
    connect(api)
    hook = Hook(api)
    hook.send({"scan": private})
    (delivery,) = hook.deliveries()
    assert (delivery["status"], "no such file" in delivery["error"]["message"]) == ("failed", True)
    bulk.waiting(api, 1)
    sent = bulk.begin(api, "runs", "signal", {"workflow": "wait"}, parameters={"name": "go", "payload": private})
    assert ("succeeded" in bulk.finished(api, clock, sent)[1], content(api, private)) == (False, 404)


def test_a_tool_opens_a_file_that_came_down_to_a_child_and_one_that_came_back_up(api, tool):
    def copy(file, context):
        with context.open_file(file) as opened:
            return context.make_file("copy.pdf", opened)

    tool(copy)
    step = "{id: copy, kind: call, tool: test.tool, input: '${ %s.file }', set: {file: '${ result }'}}"
    api.publish(f"id: child\nsteps: [{step % 'input'}]")
    sub = "{id: sub, kind: subworkflow, workflow: child, input: '${ input }', next: copy,"
    sub += " set: {file: '${ result.file }'}}"
    file = api.output(api.run(f"id: parent\nsteps: [{sub}, {step % 'state'}]", file=upload(api)))["file"]
    assert content(api, file) == PDF


def test_a_successors_tool_opens_the_file_of_a_signal_that_was_handed_over(api, tool):
    def size(file, context):
        with context.open_file(file) as opened:
            return len(opened.read())

    tool(size)
    api.publish("""
    id: second
    steps:
      - {id: wait, kind: signal, signal: scan, set: {scan: "${ result.scan }"}, next: read}
      - {id: read, kind: call, tool: test.tool, input: "${ state.scan }", set: {size: "${ result }"}}
    """)
    run = api.run("id: first\nsteps: [{id: a, kind: task, next: b}, {id: b, kind: continue_with, workflow: second}]")
    api.signal(run, "scan", scan=upload(api))
    api.finish(run, "a")
    (successor,) = api.list("/runs?workflow=second")
    assert api.output(successor["id"])["size"] == len(PDF)


def test_the_export_holds_each_file_once(api):
    file = upload(api)
    run = api.run(TWO_TEAMS, a=file, b=file)
    record, files = export(api, run)
    assert [(row["id"], files[row["file"]]) for row in record["files"]] == [(file["file"], PDF)]
