import json
from pathlib import Path

ASSESSMENT = Path(__file__).with_name("assessment.yaml").read_text()
BOTH_AT_ONCE = (
    {"id": "split", "kind": "fork", "next": ["first", "second"]},
    {"id": "first", "kind": "task"},
    {"id": "second", "kind": "task", "distinct_from": ["first"]},
)


def one_task(api, **fields):
    """Starts a run whose only step is a task with these fields. Gives the task's id."""
    return api.task(start(api, {"id": "ask", "kind": "task", **fields}), "ask")


def start(api, *steps, **top):
    return api.run(json.dumps({"id": "flow", **top, "steps": steps}))


def ids(api, query=""):
    return [task["id"] for task in api.list(f"/tasks{query}")]


def events(api, task):
    return [(event["type"], event["actor"]) for event in api.list(f"/tasks/{task}/events")]


def try_to(person, action, task, **body):
    """The status, and the code if it was refused."""
    reply = person.send("POST", f"/tasks/{task}/{action}", body)
    return (reply.status_code, reply.json()["code"]) if reply.status_code >= 400 else reply.status_code


def away(by, absent, substitute, start="2000-01-01T00:00:00Z", end="2100-01-01T00:00:00Z"):
    return by.post("/absences", {"username": absent.name, "substitute": substitute.name, "start": start, "end": end})
