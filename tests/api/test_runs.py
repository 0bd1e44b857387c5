from xml.etree import ElementTree

import jsonschema_rs
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from drf_spectacular.drainage import GENERATOR_STATS

from tests.support.api import Api
from tests.support.waiting import in_thread, until_blocked

WAIT = "id: wait\nsteps: [{id: hear, kind: signal, signal: go, next: done}, {id: done, kind: end, output: %s}]"


def test_a_repeated_start_gives_the_same_run_and_another_body_a_conflict(api):
    body, key = {"workflow": api.publish(WAIT % 1), "input": {"a": 1, "b": 2}}, {"Idempotency-Key": "k"}
    with transaction.atomic():
        first = api.send("POST", "/runs", body, key)
        racing = in_thread(api.send, "POST", "/runs", body | {"input": {"b": 2, "a": 1}}, key)
        until_blocked()
    assert (first.status_code, racing.result().status_code, racing.result().json()) == (201, 200, first.json())
    assert api.refusal("POST", "/runs", body | {"input": {}}, key) == (409, "idempotency_conflict")
    assert len(api.list("/runs")) == 1


def test_an_open_run_stays_on_its_version(api):
    old, new = api.run(WAIT % "one"), api.run(WAIT % "two")
    api.post("/workflows", WAIT % "draft")
    assert api.refusal("POST", "/runs", {"workflow": "wait", "version": 3}) == (409, "not_published")
    for run in (old, new):
        api.signal(run, "go")
    assert [api.output(run) for run in (old, new)] == ["one", "two"]


def test_an_order_is_repeatable_but_refused_on_a_run_that_ended_another_way(api):
    run = api.run(WAIT % 1)
    assert [api.post(f"/runs/{run}/cancel")["status"] for _ in range(2)] == ["cancelled"] * 2
    assert {api.refusal("POST", f"/runs/{run}/{order}") for order in ("terminate", "pause", "resume")} == {
        (409, "run_ended")
    }
    assert api.history(run).count("run.cancel_requested") == 1


def test_lists_page_newest_first_with_filters_and_a_fixed_number_of_queries(api, clock):
    api.publish(WAIT % 1)
    runs = [api.start("wait") for _ in range(3)]
    clock.set("2030-01-01T00:00:00Z")
    runs += [api.start("wait") for _ in range(2)]
    api.signal(runs[0], "go")
    assert [run["id"] for run in api.list("/runs/?limit=2")] == runs[::-1]
    assert [run["id"] for run in api.list("/runs?status=completed&workflow=wait&version=1")] == runs[:1]
    assert [run["id"] for run in api.list("/runs?created_after=2030-01-01T23:00:00+23:00")] == runs[:2:-1]
    assert [event["sequence"] for event in api.list(f"/runs/{runs[0]}/events?limit=2")] == list(range(1, 8))
    with CaptureQueriesContext(connection) as queries:
        api.get("/runs")
    assert len(queries) == 1  # the page. The token is found by a prepared statement.
    assert "snapshot" not in queries[0]["sql"]


def test_a_diagram_shows_the_path_and_keeps_names_as_text(api):
    name = r"<b>R&amp;D</b> \N \" <script>"
    run = api.run(
        {"id": "odd", "steps": [{"id": "a", "kind": "assign", "name": name, "next": "b"}, {"id": "b", "kind": "task"}]}
    )
    picture = ElementTree.fromstring(api.send("GET", f"/runs/{run}/diagram.svg").content)
    classes = {group.get("id"): group.get("class") for group in picture.findall(".//{*}g")}
    assert [classes[part] for part in ("step-a", "edge-a-next.0", "step-b")] == [
        "node completed",
        "edge taken",
        "node waiting",
    ]
    assert name in [text.text for text in picture.findall(".//{*}text")]
    assert api.send("GET", "/workflows/odd/diagram.dot").text.startswith("digraph")


def test_the_openapi_document_is_complete_and_replies_fit_it(api):
    GENERATOR_STATS.reset()
    document = Client().get("/api/v1/openapi.json").json()
    assert not GENERATOR_STATS, (GENERATOR_STATS._warn_cache, GENERATOR_STATS._error_cache)
    run = api.run(WAIT % 1)
    for path in (
        "/runs",
        "/runs/{id}",
        "/runs/{id}/steps",
        "/runs/{id}/events",
        "/workflows",
        "/members",
        "/tokens",
        "/audit",
    ):
        schema = document["paths"][f"/api/v1{path}"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema_rs.validate(schema | {"components": document["components"]}, api.get(path.format(id=run)))


def test_the_probes_need_no_token_and_the_metrics_a_superusers(api):
    assert [Client().get(path, headers={"Host": "10.0.0.7"}).status_code for path in ("/healthz", "/readyz")] == [
        200,
        200,
    ]
    statuses = [
        Client().get("/metrics", headers={"Authorization": f"Bearer {each.token}"}).status_code
        for each in (api, Api.superuser())
    ]
    assert statuses == [403, 200]
