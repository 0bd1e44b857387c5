import json

from tests.support.bus import work

HOURLY = {"id": "hourly", "kind": "cron", "cron": "0 * * * *", "input": {"at": "${ scheduled_at }"}}
HOOK = {"id": "hook", "kind": "event", "connection": "missing"}


def flow(*triggers, kind="end", **header):
    return json.dumps({"id": "flow", **header, "triggers": triggers, "steps": [{"id": "only", "kind": kind}]})


def live(api, *triggers, **options):
    api.publish(flow(*triggers, **options))
    work()
    return publication(api)


def publication(api):
    return api.get("/workflows/flow")["publication"]


def planned(api):
    """The instants that runs were started for, oldest first."""
    return [api.get(f"/runs/{run['id']}")["input"]["at"] for run in reversed(api.list("/runs"))]


def fates(api):
    firings = sorted(api.list("/firings"), key=lambda firing: firing["scheduled_at"])
    return [(firing["scheduled_at"][11:16], firing["reason"] or firing["outcome"]) for firing in firings]
