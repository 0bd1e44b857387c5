"""`pytest tests/stored/make.py` stores a database under the name of this version's latest migration."""

import json
from pathlib import Path

import yaml

from tests.stored import ending, tables
from tests.support.bus import claim, work
from tests.support.service import Answer
from tests.webhooks.helpers import WHSEC, connect, github_headers
from workflows import bus
from workflows.bus import dead_letters, store
from workflows.models.runs import RUN_STATUSES

HERE = Path(__file__).parent
DEFINITIONS = {each["id"]: each for each in yaml.safe_load_all((HERE / "workflows.yaml").read_text())}


def test_make(api, service, clock):
    clock.set(ending.START)
    for name in ("bank", "closed"):
        api.post("/connections", {"name": name, "connector": "http", "config": {"base_url": service.url}})
    api.post("/connections/closed/pause")
    connect(api)
    connect(api, "webhook", {"url": service.url}, "receiver", signing_secret=WHSEC)
    api.post("/subscriptions", {"connection": "receiver", "events": ["task.completed"], "direction": "outbound"})
    for name in sorted(set(DEFINITIONS) - {"agent"}):
        api.publish(DEFINITIONS[name])
    work()
    leave_waiting(api, service)
    if "openai" in [connector["id"] for connector in api.list("/connectors")]:
        leave_an_agent_waiting(api, service)
    leave_under_way(api)
    assert {run["status"] for run in api.list("/runs")} >= set(RUN_STATUSES[:6])

    applied = tables.migrations()
    stored = {"migrations": applied, "now": clock.now().isoformat(), "admin": [api.token, api.name, api.tenant]}
    stored |= {"tables": tables.dump(), "ending": ending.finish(api, clock)}
    assert {run["status"] for run in stored["ending"]["runs"]} == {"completed", "failed", "cancelled"}
    (HERE / f"{dict(applied)['workflows']}.json").write_text(json.dumps(stored, indent=1) + "\n")


def leave_waiting(api, service):
    """For people, time, signals and children."""
    for workflow in ("held", "ask", "approved", "nap", "hear", "late", "fork", "parent", "relay", "saga"):
        api.start(workflow, name=workflow)
    api.post("/runs", {"workflow": "nap", "start_at": "2030-01-08T00:00:00Z"})
    api.post(f"/tasks/{api.task(api.start('ask', name='assigned'), 'ask')}/assign", {})
    api.finish(api.start("list"), "check")
    api.signal(api.start("hear", name="waits-by-key"), "go")
    api.signal(api.start("hear", name="has-an-early-signal"), "more", came="early")
    api.start("hear", name="has-a-keyed-signal")
    api.post("/signals", {"name": "more", "key": "has-a-keyed-signal", "payload": "before the upgrade"})
    for name, status in (("retry", 503), ("incident", 400)):
        service.answer(f"/{name}", Answer(status))
        api.start("pay", name=name)
    api.post(f"/runs/{(paused := api.start('ask', name='paused'))}/pause")
    api.finish(paused, "ask")
    service.answer("/", Answer(503))  # so that one of the subscriber's deliveries waits for its retry
    service.answer("/failed-refund/refund", Answer(400))
    api.signal(api.start("saga", name="failed-refund"), "go")
    work()


def leave_an_agent_waiting(api, service):
    connect(api, "openai", {"base_url": service.url}, "model", api_key="only-for-tests")
    call = {"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    service.answer(ending.CHAT, ending.reply(content=None, tool_calls=[call]))
    assert api.settled(api.run(DEFINITIONS["agent"]))["status"] == "waiting"


def leave_under_way(api):
    """As when the workers are stopped, or killed, in the middle of their work."""
    refunding, parent = api.start("saga", name="refunding"), api.start("parent", name="child-has-ended")
    work()
    api.start("pay", name="dead-letter")
    (buried,) = claim(bus.CALLS)
    store.delete(buried)
    dead_letters.add(buried, "It kept failing.")
    api.start("pay", name="in-flight")
    claim(bus.CALLS)
    api.start("pay", name="queued")
    api.post(f"/runs/{refunding}/cancel")
    api.finish(api.list(f"/runs?parent={parent}")[0]["id"], "ask")
    api.start("spin")
    (subscription,) = api.list("/subscriptions?workflow=hook")
    address, body = f"/hooks/{subscription['url'].rpartition('/')[2]}", b'{"n": 1}'
    assert api.pages().post(address, body, "application/json", headers=github_headers(body)).status_code == 202
    api.publish(DEFINITIONS["daily"] | {"id": "just-published"})
