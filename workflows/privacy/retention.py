"""Deletes finished runs, a whole tree at a time: a first run with its children and successors, and theirs."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from workflows.access import audit
from workflows.db import database
from workflows.models import Incident, JobRun, LegalHold, RetentionPolicy, Run
from workflows.models.jobs import Progress
from workflows.privacy import policies
from workflows.runtime.retention import delete_runs

_TREES, _RUNS = 100, 1_000  # a batch ends after the tree that reaches either


class _Node(NamedTuple):
    id: UUID
    workflow: str
    business_key: str | None
    continued_by: UUID | None
    ended_at: datetime | None
    unsettled: bool  # it has ended with a call in doubt, or with an undo under way


class _Rules:
    def __init__(self, tenant: str) -> None:
        now, days = database.now(), RetentionPolicy.objects.of(tenant).values_list("workflow", "days")
        self.cutoffs = {workflow: None if kept is None else now - timedelta(days=kept) for workflow, kept in days}
        self.holds = set(LegalHold.objects.of(tenant).values_list("run", "workflow", "business_key"))

    def past_policy(self) -> Q:
        """The runs that are older than their retention policy allows. Without any policy there are none."""
        own = [workflow for workflow in self.cutoffs if workflow]
        found = Q(pk__in=[])
        for workflow, cutoff in self.cutoffs.items():
            if cutoff:
                found |= (Q(workflow=workflow) if workflow else ~Q(workflow__in=own)) & Q(ended_at__lt=cutoff)
        return found

    def why_kept(self, tree: list[_Node]) -> str | None:
        if any(self._is_held(run) for run in tree):
            return "trees_on_hold"
        if any(run.ended_at is None or run.unsettled for run in tree):
            return "trees_still_open"
        return None if all(self._is_due(run) for run in tree) else "trees_not_yet_due"

    def _is_due(self, run: _Node) -> bool:
        cutoff = self.cutoffs.get(run.workflow, self.cutoffs.get(None))
        return bool(cutoff and run.ended_at and run.ended_at < cutoff)

    def _is_held(self, run: _Node) -> bool:
        return any(
            (run_id, workflow, key) in self.holds
            for run_id in (run.id, None)
            for workflow in (run.workflow, None)
            for key in (run.business_key, None)
        )


def run_once(job: JobRun) -> Progress:
    """Deletes one batch, in the caller's transaction. A dry run only counts."""
    tenant = job.tenant_id
    policies.lock(tenant)
    rules, runs = _Rules(tenant), Run.objects.of(tenant)
    firsts = runs.filter(rules.past_policy(), ~Exists(runs.filter(continued_by=OuterRef("pk"))), parent=None)
    roots = list(
        firsts.filter(id__gt=UUID(job.cursor or "0" * 32)).order_by("id").values_list("id", flat=True)[:_TREES]
    )
    counts: Counter[str] = Counter()
    to_delete: list[UUID] = []
    seen, cursor = 0, None
    for root in roots:
        tree, cursor = _tree(tenant, root), str(root)
        kept = rules.why_kept(tree)
        counts[kept or "trees_deleted"] += 1
        to_delete += [] if kept else [run.id for run in tree]
        if (seen := seen + len(tree)) >= _RUNS:
            break
    counts["runs_deleted"] = len(to_delete)
    if to_delete and not job.dry_run:
        delete_runs(tenant, to_delete)
        audit.record(tenant, job.created_by, "runs.deleted", f"job run {job.id}", runs=len(to_delete))
    return Progress(counts, cursor if seen >= _RUNS or len(roots) == _TREES else None)


def _tree(tenant: str, root: UUID) -> list[_Node]:
    """Reads a tree of runs level by level. A run that has ended can start no other, so none is missed."""
    found: dict[UUID, _Node] = {}
    wanted = Q(id=root)
    unresolved = Incident.objects.of(tenant).filter(run=OuterRef("id"), resolved_at=None)
    runs = Run.objects.of(tenant).annotate(unsettled=Exists(unresolved) | Q(active_steps__gt=0))
    while rows := runs.filter(wanted).values_list(*_Node._fields):
        level = [run for run in map(_Node._make, rows) if run.id not in found]
        found |= {run.id: run for run in level}
        wanted = Q(parent__in=[run.id for run in level]) | Q(id__in=[run.continued_by for run in level])
    return list(found.values())
