"""A bulk retry after an outage, at the highest pace. `INCIDENTS` sets another size."""

import logging
import os
import time

from tests.bench.figures import Figure, completed, publish
from workflows import sdk
from workflows.bulk.actions import MOST_PER_SECOND

STOPPED = """
id: stopped
state: {accounts: {}}
steps: [{id: work, kind: call, tool: test.echo, input: {account: "${ state.accounts.main }"}}]
"""


def measure(server):
    logging.getLogger("workflows.runtime.incident_log").disabled = True  # these starts open the incidents
    count, workflow = int(os.environ.get("INCIDENTS", 2_000)), publish(STOPPED)
    runs = [sdk.start(workflow, {}).id for _ in range(count)]
    began = time.perf_counter()
    (group,) = server.api("GET", f"/incidents/groups?workflow={workflow}")["results"]
    yield Figure(f"grouping {count:,} incidents", (time.perf_counter() - began) * 1000, "ms", at_most=300)
    wanted = {"target": "incidents", "action": "retry", "filter": group["filter"], "per_second": MOST_PER_SECOND}
    began = time.perf_counter()
    bulk = server.api("POST", "/bulk-actions", wanted | {"parameters": {"state": {"accounts": {"main": 1}}}})
    while bulk["status"] == "running":
        time.sleep(0.1)
        bulk = server.api("GET", f"/bulk-actions/{bulk['id']}")
    seconds = time.perf_counter() - began
    assert bulk["counts"]["succeeded"] == len(completed(runs)) == count, bulk
    yield Figure(f"retrying {count:,} incidents, until all have succeeded", count / seconds, "a second", at_least=300)
