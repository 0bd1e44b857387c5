"""The diagrams of stored versions and runs."""

from workflows.language import diagram
from workflows.language.release import Graph
from workflows.models import Run, StepRun, WorkflowVersion
from workflows.runtime import releases


def of_run(run: Run) -> str:
    step_runs = StepRun.objects.of(run.tenant_id).filter(run=run)
    whole = step_runs.filter(index=None)
    latest = list(whole.order_by("step", "-iteration").distinct("step").values_list("step", "status", "iteration"))
    stopped = run.incidents.filter(status="open").values_list(
        "step", flat=True
    )  # an item's, or one before a step began
    trace = diagram.Trace(
        statuses={step: status for step, status, _ in latest} | dict.fromkeys(stopped, "incident"),
        entries={step: iteration for step, _, iteration in latest},
        edges={
            (step, edge) for step, edges in whole.order_by().values_list("step", "edges").distinct() for edge in edges
        },
    )
    return diagram.svg(releases.graph(run.tenant_id, run.release_id), trace)


def of_version(version: WorkflowVersion) -> str:
    return diagram.svg(Graph(version.definition))
