"""Starting a run."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction

from workflows.db import database
from workflows.engine import events
from workflows.engine.snapshot import Identity
from workflows.engine.status import waiting_on
from workflows.errors import Refused, invalid
from workflows.language import data
from workflows.language.data import Json
from workflows.language.problems import did_you_mean
from workflows.models import Project, Run, RunSnapshot, Workflow
from workflows.runtime import idempotency, statements, unlocked
from workflows.runtime.ids import new_id
from workflows.runtime.store import Cause, StoredRun
from workflows.runtime.transition import Transition


@dataclass(frozen=True)
class Request:
    workflow: str
    input: Json
    version: int | None = None
    business_key: str | None = None
    project: str | None = None
    start_at: datetime | None = None
    origin: UUID | None = None  # for a start that a restored database would make again: what it is the start of


@dataclass(frozen=True)
class Started:
    id: UUID
    status: str
    created: bool
    _first: Transition | None = None

    def row(self, tenant: str) -> Run:
        """With its snapshot. A new run is as its start left it, although a worker may have moved it since."""
        if (t := self._first) is None:
            return Run.objects.of(tenant).select_related("snapshot").get(id=self.id)
        stored, snapshot, ending, closing = t.run, t.snapshot, t.ending, t.ending or t.snapshot.closing
        run = Run(
            **{name: getattr(stored, name) for name in ("id", "project", "workflow", "version", "graph_hash")},
            status=self.status,
            business_key=snapshot.reference.key,
            business_parts=snapshot.reference.parts,
            waiting_on=waiting_on(snapshot),
            error=closing and closing.error and closing.error.as_json(),
            continued_by=ending.continued_by if ending else None,
            last_sequence=stored.sequence,
            started_by=snapshot.run.started_by,
            created_at=t.now,
            updated_at=t.now,
            ended_at=t.now if ending else None,
        )
        run.snapshot = RunSnapshot(input=snapshot.input, state=snapshot.state, output=ending and ending.output)
        return run


def start(tenant: str, request: Request, cause: Cause | None = None, idempotency_key: str | None = None) -> Started:
    """Advances the run to its first wait or call, in the caller's transaction."""
    data.check({"workflow": request.workflow, "input": request.input})
    data.check_size(request.input, "The input", ("input",))
    begun: list[Transition] = []

    def create() -> UUID:
        begun.append(_begin(tenant, request, cause or Cause()))
        return begun[0].run.id

    run_id, created = idempotency.once(tenant, "start", idempotency_key, idempotency.fields(request, always=6), create)
    status = begun[0].status if created else Run.objects.of(tenant).values_list("status", flat=True).get(id=run_id)
    return Started(run_id, status, created, *begun)


def _begin(tenant: str, request: Request, cause: Cause) -> Transition:
    run, now = prepare(tenant, request.workflow, request.version)
    if request.project is not None:
        if not Project.objects.of(tenant).filter(slug=request.project).exists():
            raise invalid("project", f"There is no project `{request.project}`.")
        run.project = request.project
    t = Transition(run, now, cause)
    identity = Identity(run.id, cause.actor, origin=request.origin)
    started = events.Started(identity, request.input, request.business_key, request.start_at)
    if not database.in_transaction() and (proposed := t.propose(started)) and unlocked.write(proposed[1]):
        return proposed[0]
    with transaction.atomic():
        t.apply(started)
    return t


def prepare(tenant: str, workflow: str, version: int | None) -> tuple[StoredRun, datetime]:
    """A run of this release that is not stored yet, and the time."""
    found = database.execute(statements.find_release(), {"tenant": tenant, "workflow": workflow, "version": version})
    if not found:
        raise Refused("not_published", _why_not(tenant, workflow, version))
    project, release, number, graph_hash, watched, now = found[0]
    return StoredRun(new_id(now), tenant, project, release, workflow, number, graph_hash, watched=watched), now


def _why_not(tenant: str, workflow: str, version: int | None) -> str:
    known = dict(Workflow.objects.of(tenant).filter(deleted_at=None).values_list("slug", "status"))
    if workflow not in known:
        return f"There is no published workflow `{workflow}`.{did_you_mean(workflow, known)}"
    if known[workflow] == "published":
        return f"Version {version} of `{workflow}` was never published."
    return f"The workflow `{workflow}` is not published. Publish it first."
