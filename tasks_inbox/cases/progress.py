"""How a case stands, for the member or the outsider who asked for it. It holds nothing that the teams wrote."""

from functools import cached_property
from uuid import UUID

from tasks_inbox.cases.stages import Stage, ending_of, of_people
from workflows.access import cases
from workflows.models import Run, RunRequest
from workflows.runtime import releases

_STATUSES = {"completed": "finished", "failed": "failed", "cancelled": "stopped", "terminated": "stopped"}


class Progress:
    def __init__(self, run: Run) -> None:
        self.run, self.tenant = run, run.tenant_id
        self.definition = releases.graph(run.tenant_id, run.release_id).definition

    @property
    def name(self) -> str:
        return self.definition.name or self.definition.id

    @property
    def reference(self) -> str:
        return self.run.business_key or str(self.run.id)[-8:].upper()

    @cached_property
    def runs(self) -> list[UUID]:
        return cases.family(self.tenant, self.run.id)

    @cached_property
    def latest(self) -> Run:
        """The run that carries the case on: the first, or else a successor or a restart of it."""
        tops = Run.objects.of(self.tenant).filter(id__in=self.runs, parent=None, continued_by=None)
        return tops.order_by("-ended_at", "-id").first() or self.run

    @cached_property
    def status(self) -> str:
        """`open`, `withdrawing`, `withdrawn`, `finished`, `failed` or `stopped`."""
        latest = self.latest
        if RunRequest.objects.of(self.tenant).filter(run=self.run.id, withdrawn_at__gte=latest.created_at).exists():
            return "withdrawn" if latest.ended_at else "withdrawing"
        return _STATUSES.get(latest.status, "open")

    @cached_property
    def ending(self) -> str | None:
        return ending_of(self.tenant, self.latest.id) if self.status in ("finished", "failed") else None

    @cached_property
    def stages(self) -> list[Stage]:
        return [stage for stage in of_people(self.tenant, self.runs) if stage.status != "withdrawn"]

    @property
    def current(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.status == "current"]
