"""A run's page with 10,000 steps, and heatmaps among a million runs, over HTTP. `RUNS` sets another size."""

import os

from tests.bench import history
from tests.bench.figures import Figure, completed
from tests.bench.portal import TARGET, TENANT, _median, _viewer
from workflows import sdk
from workflows.models import Workflow
from workflows.publishing import releases, versions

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
    headers = _viewer(TENANT)
    history.generate(TENANT, int(os.environ.get("RUNS", 1_000_000)))
    for name, definition in LONG.items():
        releases.publish(TENANT, versions.save(TENANT, f"id: {name}\n{definition}", None).workflow.slug, None, None)
        (run,) = completed([sdk.start(name, {}, tenant=TENANT).id], pause=1)
        taken = max(_median(server.url, headers, f"/admin/workflows/run/{run.id}/change/?{view}") for view in VIEWS)
        yield Figure(f"a run of 10,000 steps ({name}): the slowest of {len(VIEWS)} views", taken, "ms", at_most=TARGET)
    workflows = Workflow.objects.of(TENANT).filter(slug__in=["history_0", "history_4", "history_9", "loop"])
    for what, paths in (
        ("a workflow's page", [f"/admin/workflows/workflow/{each.pk}/change/" for each in workflows]),
        ("its heatmap in the API", [f"/api/v1/workflows/{each.slug}/heatmap" for each in workflows]),
    ):
        taken = max(_median(server.url, headers, path) for path in paths)
        yield Figure(f"{what}: the slowest of {len(paths)}", taken, "ms", at_most=TARGET)
