"""A clerk's first page over HTTP, in a tenant with 100,000 open tasks, each of its own run. The median of 21 loads."""

import statistics
import time

import urllib3
from django.conf import settings
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from tasks_inbox.models import Task
from tests.bench.figures import Figure
from workflows import sdk
from workflows.access import members
from workflows.models import Run
from workflows.publishing import releases, versions

TENANT, TASKS = "inbox", 100_000
REVIEW = """
id: review
business_reference: {key: C-0, parts: {claimant: Alderbrook Joinery}}
steps:
  - id: review
    kind: task
    title: Review the claim
    roles: [claims]
    payload: {claimant: Alderbrook Joinery, incident: Water damage in the workshop, amount: 5200}
    form: {type: object, properties: {note: {type: string, description: Why you decided so.}}}
"""
# One task in a thousand is the small team's, a quarter are assigned, a third bar someone, and a tenth are overdue.
_ASSIGNED = "n %% 4 = 1"
_TASK = {
    "id": "gen_random_uuid()",
    "run_id": "md5(n::text)::uuid",
    "effective_roles": "CASE WHEN n %% 1000 = 0 THEN '{fraud}'::text[] ELSE '{claims}' END",
    "priority": "CASE WHEN n %% 1000 = 0 THEN 0 ELSE n %% 101 END",
    "due_at": "stepwell_now() + (n %% 997 - 100) * interval '1 hour'",
    "excluded": "CASE WHEN n %% 3 = 0 THEN '{claims-7}'::text[] ELSE '{}' END",
    "status": f"CASE WHEN {_ASSIGNED} THEN 'assigned' ELSE 'open' END",
    "assignee": f"CASE WHEN {_ASSIGNED} THEN 'claims-' || n / 4 %% 200 END",
}


def measure(server):
    members.create_tenant(TENANT, None)
    large, *_ = (members.add(TENANT, f"claims-{number}", None, roles=["claims"]) for number in range(200))
    small, idle = (members.add(TENANT, f"{role}-0", None, roles=[role]) for role in ("fraud", "legal"))
    releases.publish(TENANT, versions.save(TENANT, REVIEW, None).workflow.slug, None, None)
    sdk.start("review", {}, tenant=TENANT)
    queries = _queries(large)
    _copy(Run, {"id": _TASK["run_id"], "business_key": "'C-' || n"})
    _copy(Task, _TASK)
    for who, member, rows in (("nearly all", large, 50), ("100", small, 50), ("none", idle, 0)):
        taken = _median(server, member, "/inbox/", rows)
        yield Figure(f"first page, eligible for {who} of 100,000 tasks", taken, "ms", at_most=150)
    yield Figure("its queries, against those with one task", _queries(large), "queries", at_most=queries)
    yield Figure("a search by reference", _median(server, large, "/inbox/?q=C-77776", 1), "ms")
    operator = members.add(TENANT, "operator-0", None, access="operator")
    yield Figure("the portal's overview", _median(server, operator, "/admin/", 0), "ms")
    yield Figure("the portal's list of tasks", _median(server, operator, "/admin/tasks_inbox/task/", 0), "ms")


def _copy(model, changes):
    table, columns = model._meta.db_table, [field.column for field in model._meta.fields]
    values = ", ".join(changes.get(column, f'"{column}"') for column in columns)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM {table}, generate_series(1, %s) AS n"
            " WHERE tenant_id = %s",
            [TASKS - 1, TENANT],
        )
        cursor.execute(f"VACUUM ANALYZE {table}")


def _signed_in(member):
    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(member.user)
    return client


def _queries(member):
    client = _signed_in(member)
    with CaptureQueriesContext(connection) as queries:
        assert client.get("/inbox/").status_code == 200
    return len(queries)


def _median(server, member, path, rows):
    cookie = f"{settings.SESSION_COOKIE_NAME}={_signed_in(member).session.session_key}"
    samples = []
    for _ in range(21):
        began = time.perf_counter()
        page = urllib3.request("GET", f"{server.url}{path}", headers={"Cookie": cookie}, redirect=False)
        samples.append((time.perf_counter() - began) * 1000)
        assert (page.status, page.data.count(b'name="task"')) == (200, rows)
    return statistics.median(samples)
