"""Connections, and workflows of one call."""

import json

SECRET = "s3cr3t-value"


def connect(api, connector, config, secrets=None, **more):
    body = {"name": "it", "connector": connector, "config": config, "secrets": secrets or {}}
    return api.post("/connections", body | more)


def definition(tool, input, **step):
    call = {"id": "go", "kind": "call", "tool": tool, "connection": "it", "input": input}
    steps = [call | {"set": {"result": "${ result }"}, "retry": {"max_attempts": 1}} | step]
    return json.dumps({"id": "call", "steps": steps})


def result(api, tool, input, **step):
    return api.output(api.run(definition(tool, input, **step)))["result"]


def error(api, tool, input, **step):
    return api.incident(api.run(definition(tool, input, **step)))["error"]


def attempts(api, run):
    return [attempt["status"] for attempt in api.steps(run, "go")[0]["attempts"]]


def refused_paths(api, **body):
    reply = api.send("POST", "/connections", {"name": "it", **body})
    assert (reply.status_code, SECRET in reply.text) == (400, False), reply.text
    return [problem["path"] for problem in reply.json()["errors"]]
