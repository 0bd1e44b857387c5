from tests.support.bus import work
from tests.support.service import Answer

PAY = """
id: pay
business_reference: {key: "${ input.key }"}
state: {account: old, limit: 1}
steps:
  - {id: charge, kind: call, tool: http.request, input: {url: SERVICE/charge, query: {account: "${ state.account }"}}}
"""
WAIT = """
id: wait
steps: [{id: hear, kind: signal, signal: go, timeout: 1d, set: {heard: "${ result }"}}]
"""


def stopped(api, service, count, status=403):
    """Runs whose call was refused, oldest first."""
    workflow = api.publish(PAY)
    service.answer("/charge", *[Answer(status)] * count)
    runs = [api.start(workflow, key=f"P-{status}-{number}") for number in range(count)]
    work("calls")
    return runs


def waiting(api, count):
    workflow = api.publish(WAIT)
    return [api.start(workflow) for _ in range(count)]


def begin(api, target, action, wanted=None, **more):
    body = {"target": target, "action": action, "filter": wanted or {}, "reason": "The bank is back.", **more}
    return api.post("/bulk-actions", body)["id"]


def progress(api, bulk):
    """Its status, and the counts that are not zero."""
    shown = api.get(f"/bulk-actions/{bulk}")
    return shown["status"], {outcome: count for outcome, count in shown["counts"].items() if count}


def finished(api, clock, bulk):
    for _ in range(5):
        work()
        clock.advance("30s")
    return progress(api, bulk)


def statuses(api, runs):
    return [api.get(f"/runs/{run}")["status"] for run in runs]
