"""`Idempotency-Key` on the POSTs that store their reply."""

import json
from dataclasses import dataclass, field

import pytest
from django.db import transaction

from tests.stored import tables
from tests.support.waiting import in_thread, until_blocked
from tests.tasks_inbox.helpers import events, one_task
from workflows.errors import Refused
from workflows.models import Run
from workflows.runtime import retention, start

KEY = {"Idempotency-Key": "k"}
FLOW = "id: flow\nsteps: [{id: ask, kind: task}]"


def twice(api, path, body=b""):
    first, again = (api.send("POST", path, body, KEY) for _ in range(2))
    assert first.status_code < 300, first.content
    assert (again.status_code, again.json()) == (first.status_code, first.json())
    return first.json()


def test_a_repeat_gets_the_first_reply_and_does_nothing(api):
    task = one_task(api)
    twice(api, f"/tasks/{task}/comments", {"text": "Seen"})
    twice(api, f"/tasks/{task}/attachments?name=scan.pdf", b"\xff" * (5 << 20))
    twice(api, "/workflows", FLOW)
    twice(api, "/workflows/flow/versions/1/restore")
    twice(api, "/projects", {"id": "north"})
    twice(api, "/bulk-actions", {"target": "runs", "action": "pause", "filter": {}, "reason": "A check"})
    assert [kind for kind, _ in events(api, task)] == ["created", "commented", "attached"]
    assert (len(api.list("/workflows/flow/versions")), len(api.list("/bulk-actions"))) == (2, 1)


def test_a_late_repeat_does_not_undo_what_happened_since(api):
    run = api.run(FLOW)
    api.post(f"/runs/{run}/pause", {}, KEY)
    api.post(f"/runs/{run}/resume", {}, KEY)
    api.post(f"/runs/{run}/pause", {}, KEY)
    assert api.get(f"/runs/{run}")["status"] == "waiting"


def test_another_body_or_query_is_a_conflict_and_a_refusal_does_not_use_the_key_up(api):
    task = one_task(api)
    comments, files = f"/tasks/{task}/comments", f"/tasks/{task}/attachments"
    assert api.refusal("POST", comments, {"text": ""}, KEY) == (400, "invalid_input")
    assert api.refusal("POST", comments, {"text": "a"}, {"Idempotency-Key": ""}) == (400, "invalid_input")
    for first, other in (
        ((comments, {"text": "a"}), (comments, {"text": "b"})),
        ((f"{files}?name=a", b"1"), (f"{files}?name=b", b"1")),
        ((f"{files}?name=a", b"1"), (f"{files}?name=a", b"2")),
        (("/workflows", FLOW), ("/workflows", f"{FLOW}\nname: Other")),
    ):
        api.post(*first, KEY)
        assert api.refusal("POST", *other, KEY) == (409, "idempotency_conflict")


def test_nobody_gets_another_members_reply(api):
    task, ann = one_task(api), api.member("ann")
    replies = [who.post(f"/tasks/{task}/comments", {"text": "Seen"}, KEY) for who in (api, ann)]
    assert [reply["actor"] for reply in replies] == [api.name, ann.name]


def test_a_token_is_issued_once_and_never_stored(api):
    tenant = {"id": f"{api.tenant}-b", "admin": f"{api.name}-b"}
    for who, path, body in ((api, "/tokens", {"name": "billing"}), (api.superuser(), "/tenants", tenant)):
        first, again = (who.post(path, body, {"Idempotency-Key": api.tenant}) for _ in range(2))
        assert again == first | {"token": None}
        assert first["token"] not in json.dumps(tables.dump()["workflows_idempotencykey"])
    assert [token["name"] for token in api.list("/tokens")].count("billing") == 1


def test_two_requests_at_once_act_once(api):
    task = one_task(api)
    with transaction.atomic():
        list(Run.objects.of(api.tenant).select_for_update())
        sent = [in_thread(api.post, f"/tasks/{task}/comments", {"text": "Seen"}, KEY) for _ in range(2)]
        until_blocked(2)
    assert (sent[0].result(), len(events(api, task))) == (sent[1].result(), 2)


def test_a_stored_reply_goes_with_its_run(api):
    word = f"private-{api.tenant}"
    run = api.run(FLOW, name=word)
    api.post(f"/tasks/{api.task(run, 'ask')}/comments", {"text": word}, KEY)
    api.post(f"/runs/{run}/cancel", {}, KEY)
    assert json.dumps(tables.dump()["workflows_idempotencykey"]).count(word) == 2
    with transaction.atomic():
        retention.delete_runs(api.tenant, [run])
    assert word not in json.dumps(tables.dump().get("workflows_idempotencykey"))


def test_a_field_that_is_added_to_the_start_later_counts_only_when_it_is_set(api):
    @dataclass(frozen=True)
    class Later(start.Request):
        queue: str | None = None
        tags: list = field(default_factory=list)

    api.publish(FLOW)
    first = start.start(api.tenant, start.Request("flow", {}), idempotency_key="k")
    assert start.start(api.tenant, Later("flow", {}), idempotency_key="k").id == first.id
    with pytest.raises(Refused, match="different request"):
        start.start(api.tenant, Later("flow", {}, queue="slow"), idempotency_key="k")
