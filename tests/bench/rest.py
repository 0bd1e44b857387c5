"""Starts and task completions over REST: from eight clients at once, and one by one on an idle system."""

import http.client
import json
import statistics
import threading
import time

from tasks_inbox.models import Task
from tests.bench.figures import Figure, by_clients, publish
from workflows.models import Run

COUNT, IDLE = 1_500, 100
REVIEW = """
id: review
business_reference: {key: "${ input.claim }"}
steps:
  - id: review
    kind: task
    title: Review ${ input.claim }
    outcomes: [approve, reject]
    form: {type: object, properties: {note: {type: string}}}
    set: {outcome: "${ result.outcome }"}
"""


def measure(server):
    workflow, links = publish(REVIEW), threading.local()

    def post(request):
        path, body = request
        if not hasattr(links, "own"):
            links.own = http.client.HTTPConnection(server.url.removeprefix("http://"))
        began = time.monotonic()
        links.own.request(
            "POST", f"/api/v1{path}", json.dumps(body).encode(), {"Authorization": "Bearer superuser-token"}
        )
        reply = links.own.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return time.monotonic() - began

    yield from _timed(
        "starts", post, [("/runs", {"workflow": workflow, "input": {"claim": f"C-{n}"}}) for n in range(COUNT)]
    )
    del links.own
    answer = {"outcome": "approve", "data": {"note": "Fine."}}
    yield from _timed("task completions", post, [(f"/tasks/{task.id}/complete", answer) for task in Task.objects.all()])
    assert Run.objects.filter(workflow=workflow, status="completed").count() == COUNT


def _timed(what, post, requests):
    began = time.monotonic()
    by_clients(post, requests[IDLE:])
    yield Figure(what, len(requests[IDLE:]) / (time.monotonic() - began), "a second", at_least=200)
    seconds = [time.sleep(0.02) or post(request) for request in requests[:IDLE]]
    yield Figure(f"{what} when idle, median", statistics.median(seconds) * 1000, "ms", at_most=15)
