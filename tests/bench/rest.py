"""Starts and task completions over REST: from eight clients at once, and one by one on an idle system."""

import http.client
import json
import statistics
import threading
import time
import uuid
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
        path, body, token, *more = request
        if not hasattr(links, "own"):
            links.own = http.client.HTTPConnection(server.url.removeprefix("http://"))
        began = time.monotonic()
        headers = {"Authorization": f"Bearer {token}"} | dict(more)
        links.own.request("POST", f"/api/v1{path}", json.dumps(body).encode(), headers)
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
    yield from _with_keys(post, claims[0])


def _with_keys(post, claim):
    """In three interleaved rounds."""

    def starts(keyed):
        return [
            ("/runs", claim, "superuser-token", *[("Idempotency-Key", str(uuid.uuid4()))] * keyed) for _ in range(1_000)
        ]

    def batches():
        runs = [[claim | {"idempotency_key": str(uuid.uuid4())} for _ in range(100)] for _ in range(40)]
        return [("/runs/batch", {"runs": each}, "superuser-token") for each in runs]

    def rate(requests):
        before, began = Run.objects.count(), time.monotonic()
        by_clients(post, requests)
        seconds = time.monotonic() - began
        return (Run.objects.count() - before) / seconds

    rounds = [(rate(starts(keyed=False)), rate(starts(keyed=True)), rate(batches())) for _ in range(3)]
    unkeyed, keyed, batched = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    yield Figure(f"keyed starts ({keyed:.0f} a second) / unkeyed", keyed / unkeyed, "times", at_least=1)
    yield Figure(f"100 to a request ({batched:.0f} a second) / one", batched / keyed, "times", at_least=5)


def _timed(what, post, requests):
    began = time.monotonic()
    by_clients(post, requests[IDLE:])
    yield Figure(what, len(requests[IDLE:]) / (time.monotonic() - began), "a second", at_least=200)
    seconds = [time.sleep(0.02) or post(request) for request in requests[:IDLE]]
    yield Figure(f"{what} when idle, median", statistics.median(seconds) * 1000, "ms", at_most=15)
