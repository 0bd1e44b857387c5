"""A signal that does not fit its step's schema is refused wherever it comes in, and whenever."""

import json

import pytest

from tests.connectors.webhooks.helpers import Hook, connect
from tests.support.bus import work
from workflows.testing import Invalid, Sandbox

SCHEMA = {
    "type": "object",
    "required": ["amount"],
    "properties": {"amount": {"type": "number"}, "by": {"default": "bank"}},
}
GOOD, BAD, RESULT = {"amount": 5}, {"amount": "five"}, {"paid": {"amount": 5.0, "by": "bank"}}


def flow(schema=SCHEMA, **more):
    hear = {"id": "hear", "kind": "signal", "signal": "paid", "key": "K", "set": {"paid": "${ result }"}}
    steps = [{"id": "first", "kind": "task", "next": "hear"}, hear | ({"schema": schema} if schema else {}) | more]
    return json.dumps({"id": "bill", "steps": steps})


@pytest.mark.parametrize("waiting", [False, True])
@pytest.mark.parametrize("by_key", [False, True])
def test_the_sender_is_told_and_the_step_goes_on_waiting(api, waiting, by_key):
    run = api.run(flow())
    if waiting:
        api.finish(run, "first")
    path, address = ("/signals", {"key": "K"}) if by_key else (f"/runs/{run}/signals", {})
    refused = api.send("POST", path, {"name": "paid", "payload": BAD, **address})
    assert (refused.status_code, refused.json()["errors"][0]["path"]) == (400, "payload.amount")
    assert api.list("/signals") == []
    api.post(path, {"name": "other", "payload": BAD, **address})
    api.post(path, {"name": "paid", "payload": GOOD, **address})
    if not waiting:
        api.finish(run, "first")
    assert api.output(run) == RESULT


def test_the_portal_and_a_webhook_are_refused_too(api):
    run = api.run(flow(signal="${ 'pa' + 'id' }"))
    sent = {"name": "paid", "payload": json.dumps(BAD), "reason": "The bank called"}
    assert "is not of type" in api.pages().post(f"/admin/workflows/run/{run}/do/send-signal/", sent, follow=True).text
    api.finish(run, "first")
    connect(api)
    hook = Hook(api, signal={"name": "paid", "key": "K"})
    for payload in (BAD, GOOD):
        hook.send(payload)
    assert [(each["status"], (each["error"] or {}).get("code")) for each in hook.deliveries()] == [
        ("failed", "invalid_input"),
        ("processed", None),
    ]
    assert api.output(run) == RESULT


def test_an_older_version_keeps_its_signals_and_one_that_got_in_never_reaches_a_newer(api):
    old = api.run(flow(schema=None))
    new = api.run(flow())
    api.post("/signals", {"name": "paid", "key": "K", "payload": BAD})
    api.finish(new, "first")
    assert api.incident(new)["error"]["code"] == "invalid_signal"
    api.post(f"/runs/{old}/terminate")
    work()
    assert api.refusal("POST", "/signals", {"name": "paid", "key": "K", "payload": BAD}) == (400, "invalid_input")
    api.post(f"/incidents/{api.incident(new)['id']}/retry")
    api.signal(new, "paid", **GOOD)
    assert api.output(new) == RESULT


def test_the_test_kit_refuses_the_same():
    box = Sandbox(json.loads(flow()))
    run = box.start("bill")
    for early in (True, False):
        for send in (lambda: run.signal("paid", BAD), lambda: box.signal("paid", BAD, key="K")):
            with pytest.raises(Invalid, match=r"payload\.amount"):
                send()
        if early:
            run.task().complete()
    box.signal("paid", GOOD, key="K")
    assert run.output == RESULT
