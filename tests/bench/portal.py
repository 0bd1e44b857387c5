"""The portal and the API over HTTP, with a million runs and five million steps. Each address is the median of 5 loads.

Of each group, the slowest address is reported. `VERBOSE=1` prints all, and `RUNS` sets another size.
"""

import os
import re
import statistics
import time
from datetime import timedelta
from urllib.parse import quote

import urllib3
from django.conf import settings
from django.test import Client
from django.urls import reverse

from tests.bench import history
from tests.bench.figures import Figure, completed
from workflows import sdk
from workflows.access import members, tokens
from workflows.admin import site
from workflows.admin.base import TenantAdmin
from workflows.db import database
from workflows.language.data import timestamp_text
from workflows.models import Run, StepRun, Tenant, Workflow
from workflows.publishing import releases, versions

TENANT, SMALL, TARGET = "history", "small", 300
HEATMAP_TARGET = 500  # it places 10,000 open runs, and its page counts all of them by version
_ROUTES = {"runs": "workflows/run", "step-runs": "workflows/steprun", "timers": "workflows/timer"}
_ROUTES |= {"compensations": "workflows/compensationentry", "wakeups": "workflows/wakeup", "tasks": "tasks_inbox/task"}
_ROUTES |= {"incidents": "workflows/incident", "deliveries": "connectors/delivery"}
_REPAIRS = ["/api/v1/incidents/groups"]
_REPAIRS += [f"/admin/workflows/bulkaction/new/{action}/" for action in ("incidents/retry", "runs/cancel")]
LONG = {
    "loop": """
max_loop_iterations: 10000
state: {n: 0}
steps:
  - {id: work, kind: assign, set: {n: "${ state.n + 1 }"}, next: [{to: work, when: state.n < 10000}, done]}
  - {id: done, kind: end}
""",
    "each": "steps: [{id: work, kind: call, tool: test.echo, each: {items: '${ lists.range(10000) }'}, input: 1}]",
}
VIEWS = ("", "step=work", "steps=trouble&history=trouble", "steps_after=0&after=0", "history=outside&of=work")


def measure(server):
    large, small = viewer(TENANT), viewer(SMALL)
    releases.publish(
        SMALL, versions.save(SMALL, "id: one\nsteps: [{id: done, kind: end}]", None).workflow.slug, 1, None
    )
    sdk.start("one", {}, tenant=SMALL)
    history.generate(TENANT, int(os.environ.get("RUNS", 1_000_000)))
    _load(server.url, large, "/admin/")
    yield Figure("the dashboard's first count of all runs", _load(server.url, large, "/admin/?period=30d"), "ms")
    for what, headers, paths in groups(large, small):
        taken, path = max((_median(server.url, headers, path), path) for path in paths)
        yield Figure(f"{what}: the slowest of {len(paths)}", taken, "ms", at_most=TARGET)
        if taken > TARGET:
            print(f"That was {path}")
    yield from _pages(server.url, large)


def _pages(url, headers):
    for name, definition in LONG.items():
        releases.publish(TENANT, versions.save(TENANT, f"id: {name}\n{definition}", None).workflow.slug, None, None)
        (run,) = completed([sdk.start(name, {}, tenant=TENANT).id], pause=1)
        taken = max(_median(url, headers, f"/admin/workflows/run/{run.id}/change/?{view}") for view in VIEWS)
        yield Figure(f"a run of 10,000 steps ({name}): the slowest of {len(VIEWS)} views", taken, "ms", at_most=TARGET)
    workflows = Workflow.objects.of(TENANT).filter(slug__in=["history_0", "history_4", "history_9", "loop"])
    for what, paths in (
        ("a workflow's page", [f"/admin/workflows/workflow/{each.pk}/change/" for each in workflows]),
        ("its heatmap in the API", [f"/api/v1/workflows/{each.slug}/heatmap" for each in workflows]),
    ):
        taken = max(_median(url, headers, path) for path in paths)
        yield Figure(f"{what}: the slowest of {len(paths)}", taken, "ms", at_most=HEATMAP_TARGET)


def groups(large, small):
    overview = reverse("admin:index")  # which loads the routes, and with them every list
    lists = [
        reverse(f"admin:{admin.opts.app_label}_{admin.opts.model_name}_changelist")
        for admin in site.lists()
        if isinstance(admin, TenantAdmin) and admin.model is not Tenant
    ]
    routes, filters, terms = [f"/api/v1/{route}" for route in _ROUTES], _filters(), _terms()
    return [
        ("the dashboard, over a day", large, [overview, "/api/v1/dashboard"]),
        ("the dashboard, over all runs", large, ["/admin/?period=30d", "/api/v1/dashboard?period=30d"]),
        ("every list", large, lists + routes),
        ("filtered lists", large, [f"/admin/{_ROUTES[route]}/?{query}" for route, query in filters]),
        ("filtered routes", large, [f"/api/v1/{route}?{query}" for route, query in filters]),
        (
            "the search",
            large,
            [f"{at}?q={quote(term)}" for term in terms for at in ("/admin/search/", "/api/v1/search")],
        ),
        ("incident groups and bulk previews", large, _REPAIRS),
        ("the metrics", {"Authorization": "Bearer superuser-token"}, ["/metrics"]),
        ("another tenant, with one run", small, [overview, "/admin/search/?q=K-1", *lists, *routes]),
    ]


def _filters():
    """Common values, rare ones, and ones that no row has."""
    now = database.now()
    old, older, lately = (timestamp_text(now - timedelta(days=days)) for days in (20, 21, 0.0001))
    asked = {
        "runs": f"""status=completed status=terminated status=compensating status=failed&status=incident
            workflow=history_9 workflow=history_0&status=terminated workflow=history_9&status=failed version=2
            project=other business_key=K-77 part.customer=Customer%2077 part.region=R1 part.region=R9 q=K-77 q=R1
            waiting_at=step_5 waiting_at=step_1 created_after={older}&created_before={old} created_after={lately}
            ended_before={old} ended_after={lately} ended_after={older}&ended_before={old}""",
        "step-runs": f"""status=failed status=timed_out status=incident status=running workflow=history_9 step=other
            workflow=history_0&step=step_5&status=failed started_before={old}""",
        "timers": f"status=pending status=fired status=pending&workflow=history_9 due_before={old}",
        "compensations": "status=completed status=failed",
        "wakeups": "state=due state=scheduled&kind=timer kind=call",
        "incidents": "status=open workflow=history_9 status=open&workflow=history_0&step=step_5",
        "tasks": "status=open overdue=true workflow=history_9 business_key=K-75 assignee=nobody",
        "deliveries": f"status=failed external_id=msg_76 event_type=other since={older}&until={old}",
    }
    return [(route, query) for route, queries in asked.items() for query in queries.split()]


def _terms():
    runs = Run.objects.of(TENANT).order_by("id").values_list("id", flat=True)
    step = StepRun.objects.filter(run=runs[77]).values_list("id", flat=True).first()
    ids = [str(runs[77]), str(step), runs.last().hex[-8:], "0badc0de"]
    return [*ids, "K-77", "k-", "Customer 77", "R1", "msg_76", "Review", "nothing like it"]


def viewer(tenant):
    members.create_tenant(tenant, None)
    member = members.add(tenant, f"{tenant}-admin", None, access="admin")
    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(member.user)
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"
    return {"Cookie": cookie, "Authorization": f"Bearer {tokens.issue(member, 'bench', None)[1]}"}


def _median(url, headers, path):
    taken = statistics.median(_load(url, headers, path) for _ in range(5))
    if os.environ.get("VERBOSE"):
        print(f"{taken:7.0f} ms  {path}", flush=True)
    return taken


def _load(url, headers, path):
    began = time.perf_counter()
    reply = urllib3.request("GET", url + path, headers=headers, redirect=False, timeout=120)
    assert reply.status == 200 or re.search("/run/.*/change/", reply.headers.get("Location", "")), (path, reply.status)
    return (time.perf_counter() - began) * 1000
