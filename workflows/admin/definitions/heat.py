"""A version's heatmap, as its workflow's page shows it."""

import math
from collections.abc import Callable
from datetime import timedelta

from django.http import QueryDict

from workflows.language import diagram
from workflows.language.data import JsonObject
from workflows.language.diagram_overlay import Badge, Mark, Marks
from workflows.models import WorkflowVersion
from workflows.queries import heatmap
from workflows.queries.heatmap import Heatmap, StepHeat
from workflows.steps import parser
from workflows.templatetags.portal import span

_LEVELS = 4
_MEASURES: dict[str, tuple[str, Callable[[StepHeat], float]]] = {
    "waiting": ("Waiting", lambda step: step.waiting),
    "traffic": ("Traffic", lambda step: step.entered),
    "time": ("Time", lambda step: step.p95_seconds or 0),
    "failures": ("Failures", lambda step: step.failed),
}


def page(version: WorkflowVersion, asked: QueryDict) -> JsonObject:
    graph = parser.graph(version.definition)
    found = heatmap.of(version, graph)
    measure = asked.get("heat") if asked.get("heat") in _MEASURES else "waiting" if found.open_runs else "traffic"
    selected = asked.get("step") if asked.get("step") in graph.steps else None
    names = {step.step: step.name for step in found.steps}
    return {
        "map": found,
        "diagram": diagram.svg(graph, _marks(found, _MEASURES[str(measure)][1])),
        "measures": {name: label for name, (label, _) in _MEASURES.items()},
        "measure": measure,
        "selected": selected,
        "rows": [(step, _duration(step.median_seconds), _duration(step.p95_seconds)) for step in found.steps],
        "edges": [(edge, names[edge.to]) for edge in found.edges if edge.step == selected],
    }


def _marks(found: Heatmap, measure: Callable[[StepHeat], float]) -> Marks:
    hottest, busiest = max(map(measure, found.steps)), max((edge.taken for edge in found.edges), default=0)
    entered = {step.step: step.entered for step in found.steps}
    return Marks(
        {step.step: _step_mark(step, measure(step) / (hottest or 1)) for step in found.steps},
        {
            (edge.step, edge.edge): Mark(
                "taken",
                [Badge(f"{edge.taken:,}", "good")],
                f"Taken {edge.taken:,} times, by {edge.taken / entered[edge.step]:.0%} of those that entered the step",
                width=1 + 3.5 * edge.taken / busiest,
            )
            for edge in found.edges
            if edge.taken
        },
    )


def _step_mark(step: StepHeat, share: float) -> Mark:
    badges = [Badge(f"{step.incidents:,} stopped", "bad")] * bool(step.incidents)
    badges += [Badge(f"{step.unstopped:,} waiting", "wait")] * bool(step.unstopped)
    median, slow = _duration(step.median_seconds), _duration(step.p95_seconds)
    note = f"{step.waiting:,} here now, {step.entered:,} entered, {step.failed:,} failed"
    return Mark(
        "incident" if step.incidents else f"heat-{math.ceil(share * _LEVELS)}" if share else None,
        badges,
        note + (f", median {median}, 95th percentile {slow}" if median else ""),
        caption=f"{median} / {slow}" if step.p95_seconds else "",
    )


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else span(timedelta(seconds=seconds))
