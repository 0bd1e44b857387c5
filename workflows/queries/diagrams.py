"""The diagrams of stored versions and runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import BooleanField, Count, ExpressionWrapper, Max, Q

from workflows.language import diagram
from workflows.language.diagram_overlay import Badge, Mark, Marks
from workflows.models import Attempt, Run, StepRun, WorkflowVersion
from workflows.runtime import releases
from workflows.steps import parser

_TIMES = "\N{MULTIPLICATION SIGN}"
_FAILED = ("failed", "timed_out", "incident")


@dataclass
class _Visits:
    """What a run did at one step."""

    status: str = "running"  # of the latest round
    rounds: int = 0
    items: Counter[str] = field(default_factory=Counter)  # by status
    failures: int = 0

    def mark(self) -> Mark:
        badges = list(self._badges())
        note = ", ".join([self.status.replace("_", " "), *(badge.text for badge in badges)])
        return Mark(self.status, badges, note)

    def _badges(self) -> Iterator[Badge]:
        if self.failures:
            yield Badge(f"{self.failures:,} failed", "bad")
        if self.items:
            yield Badge(f"{self.items['completed']:,} done", "good")
        if self.rounds > 1:
            yield Badge(f"{_TIMES}{self.rounds:,}")


def of_run(run: Run, part: slice = slice(None)) -> str:
    visits: dict[str, _Visits] = {}
    taken: Counter[tuple[str, str]] = Counter()
    groups = (
        StepRun.objects.of(run.tenant_id)
        .filter(run=run)
        .annotate(whole=ExpressionWrapper(Q(index=None), BooleanField()))
        .values_list("step", "whole", "status", "edges")
        .annotate(count=Count("*"), latest=Max("iteration"))
    )
    for step, whole, status, edges, count, latest in groups:
        visit = visits.setdefault(step, _Visits())
        visit.failures += count if status in _FAILED else 0
        if not whole:
            visit.items[status] += count
            continue
        taken.update({(step, edge): count for edge in edges})
        if latest > visit.rounds:
            visit.status, visit.rounds = status, latest
    attempts = Attempt.objects.of(run.tenant_id).filter(step_run__run=run).exclude(status="succeeded")
    for step, count in attempts.order_by().values_list("step_run__step").annotate(Count("id")):
        visit = visits.setdefault(step, _Visits())
        visit.failures = max(visit.failures, count)
    for step in run.incidents.filter(status="open").values_list("step", flat=True).distinct():
        visits.setdefault(step, _Visits()).status = "incident"  # an item's, or one before the step began
    marks = Marks(
        {step: visit.mark() for step, visit in visits.items()},
        {edge: Mark("taken", [Badge(f"{_TIMES}{count:,}")] * (count > 1)) for edge, count in taken.items()},
    )
    return diagram.svg(releases.graph(run.tenant_id, run.release_id), marks, part)


def of_version(version: WorkflowVersion) -> str:
    return diagram.svg(parser.graph(version.definition))
