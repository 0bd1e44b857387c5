"""Starting a run."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from workflows.db import database
from workflows.engine import events
from workflows.engine.snapshot import Identity
from workflows.engine.status import waiting_on
from workflows.errors import Refused, invalid
from workflows.language import data
from workflows.language.data import Json
from workflows.language.problems import did_you_mean
from workflows.models import Project, Run, RunSnapshot, Workflow
from workflows.runtime import commit, idempotency, statements
from workflows.runtime.ids import new_id
from workflows.runtime.store import Cause, Seen, StoredRun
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
        """Returns the run with its snapshot. A new run is shown as its start left it, without reading it again."""
        if (transition := self._first) is None:
            return Run.objects.of(tenant).select_related("snapshot").get(id=self.id)
        stored, snapshot, ending = transition.run, transition.snapshot, transition.ending
        closing = ending or snapshot.closing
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
            created_at=transition.now,
            updated_at=transition.now,
            ended_at=transition.now if ending else None,
        )
        run.snapshot = RunSnapshot(input=snapshot.input, state=snapshot.state, output=ending and ending.output)
        return run


def start(tenant: str, request: Request, cause: Cause | None = None, idempotency_key: str | None = None) -> Started:
    """Creates a run and advances it to its first wait or call, in the caller's transaction if there is one."""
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
    identity = Identity(run.id, cause.actor, origin=request.origin)
    started = events.Started(identity, request.input, request.business_key, request.start_at)
    return commit.submit(commit.Command(tenant, run.id, started, cause, seen=Seen(run, now))).transition


def prepare(tenant: str, workflow: str, version: int | None) -> tuple[StoredRun, datetime]:
    """Finds the published release. Returns a run of it that is not stored yet, and the database's time."""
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
