from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.bus import deliver_first, work
from workflows.models import Wakeup

LEAF = """
id: leaf
steps:
  - {id: hear, kind: signal, signal: go, next: [{to: broken, when: result.fail}, {to: done}]}
  - {id: broken, kind: fail, code: oops}
  - {id: done, kind: end, output: 7}
"""
PARENT = """
id: parent
business_reference: {key: P-1, parts: {region: north}}
steps: [{id: child, kind: subworkflow, workflow: %s, set: {got: "${ result }"}}]
"""
HOP = (
    "id: hop\nsteps: [{id: hear, kind: signal, signal: hop, next: on}, {id: 'on', kind: continue_with, workflow: leaf}]"
)


def family(api, child=LEAF):
    api.publish(LEAF)
    api.post("/projects", {"id": "north"})
    workflow = api.publish(PARENT % api.publish(child))
    parent = api.post("/runs", {"workflow": workflow, "project": "north"})["id"]
    work()
    (found,) = api.list(f"/runs?parent={parent}")
    return parent, found


def test_a_child_inherits_and_its_output_comes_back(api):
    parent, child = family(api)
    assert (child["project"], child["business_reference"]) == ("north", {"key": "P-1", "parts": {"region": "north"}})
    api.signal(child["id"], "go", fail=False)
    assert api.output(parent) == {"got": 7}


def test_a_child_that_waits_resumes_and_then_fails_fails_its_parents_step(api):
    parent, child = family(api)
    api.signal(child["id"], "go", fail=True)
    error = api.incident(parent)["error"]
    assert (error["code"], error["details"]["status"], error["details"]["error"]["code"]) == (
        "child_failed",
        "failed",
        "oops",
    )


def test_a_child_that_cannot_start_fails_the_step_and_leaves_nothing(api):
    api.publish("id: picky\ninput_schema: {required: [n]}\nsteps: [{id: done, kind: end}]")
    for child, code in (("missing", "not_published"), ("picky", "invalid_input")):
        assert api.incident(api.run(PARENT % child))["error"]["code"] == code
    assert {run["workflow"] for run in api.list("/runs")} == {"parent"}


def test_a_parent_waits_for_its_childs_successor_which_inherits_the_unconsumed_signals(api):
    parent, child = family(api, HOP)
    sent = api.signal(child["id"], "go", fail=False)
    api.signal(child["id"], "hop")
    assert api.output(parent) == {"got": 7}
    assert api.get(f"/signals/{sent['id']}")["run"] == api.get(f"/runs/{child['id']}")["continued_by"]


def test_cancel_reaches_a_child_that_has_continued_meanwhile(api):
    parent, child = family(api, HOP)
    assert api.post(f"/runs/{parent}/cancel")["status"] == "compensating"
    api.signal(child["id"], "hop")
    assert api.settled(parent)["status"] == "cancelled"
    assert [run["status"] for run in api.list("/runs?workflow=leaf")] == ["cancelled"]


def test_terminate_ends_the_children_in_the_same_transaction(api):
    parent, child = family(api)
    api.post(f"/runs/{parent}/terminate")
    assert api.get(f"/runs/{child['id']}")["status"] == "terminated"


def test_terminating_a_tree_sets_no_savepoint_for_a_child_and_leaves_no_wakeup(api):
    api.publish(LEAF)
    api.publish(PARENT % "leaf")
    top = api.run("id: top\nsteps: [{id: all, kind: subworkflow, workflow: parent, each: {items: '${ [1, 2, 3] }'}}]")
    work()
    with CaptureQueriesContext(connection) as queries:
        api.post(f"/runs/{top}/terminate")
    assert sum(query["sql"].startswith("SAVEPOINT") for query in queries) < 3
    assert ([run["status"] for run in api.list("/runs")], Wakeup.objects.count()) == (["terminated"] * 7, 0)


def test_a_child_that_is_terminated_by_itself_tells_its_parent(api):
    parent, child = family(api)
    api.post(f"/runs/{child['id']}/terminate")
    assert api.incident(parent)["error"]["details"]["status"] == "terminated"


def test_a_workflow_that_calls_itself_meets_its_limit_and_can_be_cancelled(api):
    top = api.run("id: again\nsteps: [{id: more, kind: subworkflow, workflow: again}]")
    assert len(api.list("/runs")) == 2  # the request made one child, and workers make the rest
    work()
    (incident,) = api.list("/incidents")
    assert "STEPWELL_MAX_CHILD_DEPTH" in incident["error"]["message"]
    api.post(f"/runs/{top}/cancel")
    work()
    assert [run["status"] for run in api.list("/runs")] == ["cancelled"] * 33


def test_in_a_backlog_a_child_that_ended_in_time_beats_the_timeout(api, clock):
    api.publish(LEAF)
    parent = api.run((PARENT % "leaf").replace("workflow: leaf,", "workflow: leaf, timeout: 1h,"))
    work()
    api.signal(api.list(f"/runs?parent={parent}")[0]["id"], "go", fail=False)
    clock.advance("1d")
    deliver_first("timer")
    assert api.output(parent) == {"got": 7}
