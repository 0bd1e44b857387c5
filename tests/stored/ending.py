"""Carries the stored runs to their ends. The version that stored them does so too, and its account is the measure."""

import json

from tests.support.bus import work
from tests.support.service import Answer

START = "2030-01-07T09:00:00Z"
CHAT = "/chat/completions"
ATTACHMENT = bytes(range(256))
INPUTS = {  # of workflows that later versions refuse, or read in another way
    "middle": {"items": ["a", "b", "c", "d", "e"], "n": 5},
    "cents": {"price": 19.99, "fee": 10.25},
    "outcome-unread": {},
    "one-key": {},
    "approved": {},
}
_BEGUN = ("/queued", "/in-flight", "/retry", "/incident", "/agent-queued", "/agent-in-flight", "/agent-retry")


def reply(**message):
    return Answer(body={"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]})


def finish(api, clock):
    """Gives an account of every run, and of every request that the service gets from now on."""
    service, stored = api.service, {run["id"] for run in api.list("/runs")}
    keys = {step["id"] for run in stored for step in api.list(f"/runs/{run}/steps")}
    service.received.clear()
    service.answer(CHAT, *[reply(content="Refunded.")] * 10)
    for connection in api.list("/connections"):
        moved = {name: service.url for name in ("base_url", "url") if connection["config"].get(name)}
        api.patch(f"/connections/{connection['name']}", {"config": connection["config"] | moved})
    api.post("/connections/closed/resume")
    for letter in api.list("/dead-letters"):
        api.post(f"/dead-letters/{letter['id']}/replay")
    for _ in range(4):
        work()
        _do_what_is_awaited(api)
        work()
        clock.advance("1d")
    work()
    runs = [api.get(f"/runs/{run['id']}") for run in api.list("/runs")]
    return {
        "runs": _sorted(_account(api, run, run["id"] in stored) for run in runs),
        "requests": _sorted(_request(each, keys) for each in service.received),
        "deliveries": _sorted([each["direction"], each["status"]] for each in api.list("/deliveries")),
    }


def keys_of_begun_calls(service):
    """After `finish`."""
    calls = {path: service.requests(path) for path in _BEGUN}
    calls["the turn that failed"] = [turn for turn in service.requests(CHAT) if b"agent-incident" in turn.body]
    return {name: [request.headers["Idempotency-Key"] for request in sent] for name, sent in calls.items()}


def _do_what_is_awaited(api):
    for run in api.list("/runs?status=paused"):
        api.post(f"/runs/{run['id']}/resume")
    for incident in api.list("/incidents?status=open"):
        api.post(f"/incidents/{incident['id']}/retry")
    for task in api.list("/tasks?status=open") + api.list("/tasks?status=assigned"):
        api.post(f"/tasks/{task['id']}/complete", {"outcome": task["outcomes"][0]})
    for run in api.list("/runs?status=waiting"):
        steps = {wait["step"] for wait in run["waiting_on"]}
        if run["workflow"] != "late" and steps & {"first", "hear"}:
            api.signal(run["id"], "go")
        elif "second" in steps:
            name = api.get(f"/runs/{run['id']}")["input"]["name"]
            api.post("/signals", {"name": "more", "key": name, "payload": "after the upgrade"})


def _account(api, run, stored):
    steps = [f"{step['step']} {step['status']}" for step in api.list(f"/runs/{run['id']}/steps")]
    sequences = [event["sequence"] for event in api.list(f"/runs/{run['id']}/events")]
    return {
        "id": run["id"] if stored else None,
        **{name: run[name] for name in ("workflow", "input", "status", "output")},
        "steps": {step: steps.count(step) for step in sorted(steps)},
        "gapless": sequences == list(range(1, len(sequences) + 1)),
    }


def _request(request, keys):
    """A key that was given out before the upgrade must still be the same."""
    body, key = json.loads(request.body or "{}"), request.headers["Idempotency-Key"]
    return [request.path, body.get("type") or len(body.get("messages", ())) or body, key if key in keys else None]


def _sorted(items):
    return sorted(items, key=json.dumps)
