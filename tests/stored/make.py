"""`pytest tests/stored/make.py` stores a database and its backup, under the name of the commit that is checked out.

The files of `5d99580` come from a checkout of that release with this folder copied in. Later versions refuse some of
the definitions on purpose.
"""

import json
import subprocess
from pathlib import Path

import yaml
from django.core.management import call_command
from django.db import connection

from tests.connectors.webhooks.helpers import WHSEC, connect, github_headers, mac
from tests.stored import ending, tables
from tests.support.api import PASSWORD, Api
from tests.support.bus import claim, work
from tests.support.clock import Clock
from tests.support.service import Answer
from workflows import bus
from workflows.bus import dead_letters, store
from workflows.models.runs import RUN_STATUSES

HERE = Path(__file__).parent
DEFINITIONS = {each["id"]: each for each in yaml.safe_load_all((HERE / "workflows.yaml").read_text())}
REFUND = ending.reply(
    content=None, tool_calls=[{"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}]
)


def test_make(api, service, clock):
    clock.set(ending.START)
    for name, more in (("bank", {}), ("closed", {}), ("keyed", {"headers": {"Authorization": "Key in-the-config"}})):
        api.post("/connections", {"name": name, "connector": "http", "config": {"base_url": service.url, **more}})
    api.post("/connections/closed/pause")
    connect(api)
    connect(api, "hmac", name="shop")
    connect(api, "openai", {"base_url": service.url}, "model", api_key="only-for-tests")
    connect(api, "webhook", {"url": service.url}, "receiver", signing_secret=WHSEC)
    api.post("/subscriptions", {"connection": "receiver", "events": ["task.completed"], "direction": "outbound"})
    for name in sorted(DEFINITIONS):
        api.publish(DEFINITIONS[name])
    work()
    facts = {"ended": leave_ended(api), "desk": leave_drafts(api), "repeats": send_what_will_be_repeated(api)}
    leave_waiting(api, service)
    leave_under_way(api, leave_agents_waiting(api, service))
    assert {run["status"] for run in api.list("/runs")} >= set(RUN_STATUSES[:6])

    name = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=HERE, text=True).strip()
    now = clock.now()
    stored = {"migrations": tables.migrations(), "now": now.isoformat(), "admin": [api.token, api.name, api.tenant]}
    stored |= {**facts, "tables": tables.dump()}
    back_up(HERE / f"{name}.zip")
    clock.set(now)
    stored |= {"ending": ending.finish(api, clock), "keys": ending.keys_of_begun_calls(service)}
    assert {run["status"] for run in stored["ending"]["runs"]} == {"completed", "failed", "cancelled"}
    (HERE / f"{name}.json").write_text(json.dumps(stored, indent=1) + "\n")


def back_up(path):
    """Without the tests' clock, as a user's backup is."""
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE OR REPLACE FUNCTION stepwell_now() RETURNS timestamptz LANGUAGE sql VOLATILE "
            "RETURN clock_timestamp()"
        )
        cursor.execute("DROP TABLE test_clock")
    path.unlink(missing_ok=True)
    call_command("backup", path)
    Clock.install()


def leave_ended(api):
    ended = {name: api.start(name, **ending.INPUTS[name]) for name in ending.INPUTS}
    api.signal(ended["middle"], "go")
    api.signal(ended["cents"], "go")
    for name, step in (("outcome-unread", "decide"), ("one-key", "right")):
        api.finish(ended[name], step, api.open_tasks(ended[name])[0]["outcomes"][0])
    api.finish(ended["approved"], "pay", "approve")
    assert {api.settled(run)["status"] for run in ended.values()} == {"completed"}
    return ended


def leave_drafts(api):
    """Of a task, by two people whose names differ only in case, and of workflows."""
    task, tokens = api.task(api.start("assess"), "assess"), {}
    for name in ("kim", "Kim"):
        api.post("/members", {"username": name, "password": f"{PASSWORD} of {name}"})
        tokens[name] = api.post("/tokens", {"username": name})["token"]
        typed = {"data.amount": "1,234.56", "data.note": f"Plzeň, says {name}", "data.covered": "true"}
        sent = {"with_form": "", **typed, "data.seen_at": "2030-01-05T08:30", "comment": "Not sent yet", "do": "save"}
        assert Api(tokens[name], name, api.tenant).pages().post(f"/inbox/tasks/{task}/", sent).status_code == 302
    api.post(f"/tasks/{task}/comments", {"text": "The photo is attached."})
    api.post(f"/tasks/{task}/attachments?name=photo.jpg", ending.ATTACHMENT)
    api.post("/workflows", DEFINITIONS["outcome-unread"] | {"description": "A draft of the next version"})
    api.post("/workflows", DEFINITIONS["middle"] | {"id": "never-published"})
    return {"task": task, "tokens": tokens}


def send_what_will_be_repeated(api):
    """Requests with idempotency keys, and deliveries. Gives what each made."""
    listener, (over, *_) = api.start("hear", name="signalled-with-a-key"), api.list("/runs?workflow=middle")
    start = {
        "workflow": "cents",
        "input": {"price": 10.10, "fee": 2.0, "big": 1e22, "small": 1e-7},
        "business_key": "K",
    }
    keyed = [
        ("/runs", start),
        ("/runs", {"workflow": "nap", "start_at": "2030-01-08T01:00:00+01:00", "version": 1, "project": "default"}),
        (f"/runs/{listener}/signals", {"name": "go", "payload": {"amount": 19.99}}),
        ("/signals", {"name": "unheard", "key": "nobody", "payload": 0.5, "ttl": "20d"}),
        (f"/runs/{over['id']}/restart", {"step": "first", "state": {"rate": 0.15}}),
    ]
    requests = [
        {
            "path": path,
            "body": body,
            "key": f"key-{n}",
            "id": api.post(path, body, {"Idempotency-Key": f"key-{n}"})["id"],
        }
        for n, (path, body) in enumerate(keyed)
    ]
    body, deliveries = b'{"id": "INV-3", "type": "invoice.issued", "total": 19.99}', []
    for workflow, headers in (("hook", github_headers(body)), ("shop", {"X-Signature": mac("hush", body).hex()})):
        deliveries.append({"path": hook_of(api, workflow), "body": body.decode(), "headers": headers})
        assert api.pages().post(hook_of(api, workflow), body, "application/json", headers=headers).status_code == 202
    work()
    return {"requests": requests, "deliveries": deliveries}


def hook_of(api, workflow):
    (subscription,) = api.list(f"/subscriptions?workflow={workflow}")
    return f"/hooks/{subscription['url'].rpartition('/')[2]}"


def leave_waiting(api, service):
    """For people, time, signals and children."""
    for workflow in ("held", "ask", "approved", "nap", "hear", "late", "fork", "parent", "relay", "saga"):
        api.start(workflow, name=workflow)
    for workflow in sorted(set(ending.INPUTS) - {"approved"}):
        api.start(workflow, **ending.INPUTS[workflow])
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


def leave_agents_waiting(api, service):
    """Gives those whose tool call is still to be approved."""
    service.answer(ending.CHAT, *[REFUND] * 4, Answer(400))
    assert api.settled(api.start("agent"))["status"] == "waiting"
    retry, *asking = (api.start("agent-pays", name=f"agent-{name}") for name in ("retry", "in-flight", "queued"))
    work()
    service.answer("/agent-retry", Answer(503))
    api.finish(retry, "work", "approve")
    assert api.settled(retry)["waiting_on"][0]["reason"] == "retry"
    assert api.settled(api.start("agent-pays", name="agent-incident"))["status"] == "incident"
    return asking


def leave_under_way(api, agents):
    """As when the workers are stopped, or killed, in the middle of their work."""
    refunding, parent = api.start("saga", name="refunding"), api.start("parent", name="child-has-ended")
    work()
    api.start("pay", name="dead-letter")
    (buried,) = claim(bus.CALLS)
    store.delete(buried)
    dead_letters.add(buried, "It kept failing.")
    api.start("pay", name="in-flight")
    claim(bus.CALLS)
    api.finish(agents[0], "work", "approve")
    (_,) = claim(bus.CALLS)
    api.finish(agents[1], "work", "approve")
    api.start("pay", name="queued")
    api.post(f"/runs/{refunding}/cancel")
    api.finish(api.list(f"/runs?parent={parent}")[0]["id"], "ask")
    api.start("spin")
    address, body = hook_of(api, "hook"), b'{"n": 1}'
    assert api.pages().post(address, body, "application/json", headers=github_headers(body)).status_code == 202
    api.publish(DEFINITIONS["daily"] | {"id": "just-published"})
