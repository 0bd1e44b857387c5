"""Starts and task completions over REST: from eight clients at once, and one by one on an idle system."""

import http.client
import json
import statistics
import threading
import time
from itertools import cycle

from tasks_inbox.models import Task
from tests.bench.figures import Figure, by_clients, publish
from workflows.models import Run

COUNT, IDLE = 1_500, 100
REVIEW = """
id: review
roles: [claims]
business_reference: {key: "${ input.claim }"}
steps:
  - id: review
    kind: task
    title: Review ${ input.claim }
    outcomes: [approve, reject]
    form: {type: object, properties: {note: {type: string}}}
    set: {outcome: "${ result.outcome }"}
    next: [{to: file, outcome: approve}, {to: rejected}]
  - {id: file, kind: task, title: "File ${ input.claim }"}
  - {id: rejected, kind: end}
"""


def measure(server):
    """A start opens a task. Half of the completions open another, and half end their run."""
    workflow, links = publish(REVIEW), threading.local()
    server.api("POST", "/members", {"username": "clerk", "roles": ["claims"]})
    clerk = server.api("POST", "/tokens", {"username": "clerk"})["token"]

    def post(request):
        path, body, token = request
        if not hasattr(links, "own"):
            links.own = http.client.HTTPConnection(server.url.removeprefix("http://"))
        began = time.monotonic()
        links.own.request("POST", f"/api/v1{path}", json.dumps(body).encode(), {"Authorization": f"Bearer {token}"})
        reply = links.own.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return time.monotonic() - began

    claims = [{"workflow": workflow, "input": {"claim": f"C-{n}"}} for n in range(COUNT)]
    yield from _timed("starts", post, [("/runs", claim, "superuser-token") for claim in claims])
    del links.own
    answers = cycle({"outcome": outcome, "data": {"note": "Seen."}} for outcome in ("approve", "reject"))
    completions = [(f"/tasks/{task.id}/complete", next(answers), clerk) for task in Task.objects.all()]
    yield from _timed("task completions", post, completions)
    assert Run.objects.filter(workflow=workflow, status="completed").count() == COUNT / 2


def _timed(what, post, requests):
    began = time.monotonic()
    by_clients(post, requests[IDLE:])
    yield Figure(what, len(requests[IDLE:]) / (time.monotonic() - began), "a second", at_least=200)
    seconds = [time.sleep(0.02) or post(request) for request in requests[:IDLE]]
    yield Figure(f"{what} when idle, median", statistics.median(seconds) * 1000, "ms", at_most=15)
