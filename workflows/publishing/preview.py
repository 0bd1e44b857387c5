"""What a saved version would have done with a workflow's latest completed runs. It calls and stores nothing."""

import time
from dataclasses import dataclass, field

from workflows.errors import Refused
from workflows.language.business_time import Calendar
from workflows.language.release import Release
from workflows.models import Run, WorkflowVersion
from workflows.replay.comparison import Difference, compare
from workflows.runtime import recordings, releases
from workflows.steps import parser

DEFAULT_RUNS, MOST_RUNS = 1_000, 10_000
_MOST_SECONDS = 30


@dataclass
class Preview:
    unchanged: int = 0
    changed: list[tuple[Run, Difference]] = field(default_factory=list)
    unreplayable: list[tuple[Run, str]] = field(default_factory=list)  # each with the cause. They are not compared.
    cut_short: bool = False

    @property
    def compared(self) -> int:
        return self.unchanged + len(self.changed)


def of(version: WorkflowVersion, limit: int = DEFAULT_RUNS) -> Preview:
    tenant, graph, preview = version.tenant_id, parser.graph(version.definition), Preview()
    calendar = releases.calendar(tenant, graph.definition.calendar) if graph.definition.calendar else Calendar()
    release, stop_at = Release(graph, version.number, calendar), time.monotonic() + _MOST_SECONDS
    completed = Run.objects.of(tenant).filter(workflow=version.workflow.slug, status="completed").order_by("-id")
    runs = list(completed.only("tenant", "workflow", "version", "business_key", "last_sequence", "ended_at")[:limit])
    for run, recording in recordings.of_runs(runs):
        if time.monotonic() > stop_at:
            preview.cut_short = True
            break
        try:
            difference = compare(recording, release)
        except Refused as refusal:
            preview.unreplayable.append((run, refusal.message))
            continue
        if difference:
            preview.changed.append((run, difference))
        else:
            preview.unchanged += 1
    return preview
