"""Changing a live process: preview a version, simulate a draft, migrate a run, restart one, or export it as a test."""

import json

import msgspec
from django.db import transaction
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.api.runs import change_serializers as shapes
from workflows.api.runs.serializers import RunSerializer
from workflows.db import database
from workflows.models import Access, Run, Workflow
from workflows.publishing import preview, trials, versions
from workflows.replay.simulation import Move
from workflows.runtime import migration, operator_actions, restart


class RunChanges(Resource[Run]):
    queryset = Run.objects.select_related("snapshot")
    serializer_class = RunSerializer
    write_access = Access.OPERATOR
    own_keys = ("restart",)

    @extend_schema(request=shapes.Migration, responses=shapes.MigratedRun)
    def migrate(self, request: Request, id: str) -> Response:
        """Moves an open run to another published version. 409 `cannot_migrate` names the cause, and changes nothing."""
        run, body = self.get_object(), self.body(shapes.Migration)
        with operator_actions.unmoved(self.tenant, run.id, body.pop("last_sequence", None)):
            plan = migration.migrate(self.tenant, run.id, migration.Request(**body), self.actor)
            shown = RunSerializer(self.get_object()).data
        return Response({**shown, "plan": shapes.PlanItem(plan.items, many=True).data, "notes": plan.notes})

    @extend_schema(request=shapes.Restart, responses={200: RunSerializer, 201: RunSerializer})
    def restart(self, request: Request, id: str) -> Response:
        """Starts a new run at a step of this ended one, with the state that it had there."""
        original, wanted = self.get_object(), restart.Request(**self.body(shapes.Restart))
        with transaction.atomic():
            run, created = restart.restart(original, wanted, self.actor, request.headers.get("Idempotency-Key"))
            return self.show(self.get_queryset().get(id=run), 201 if created else 200)

    @extend_schema(responses={(200, "text/x-python"): OpenApiTypes.STR})
    def as_test(self, request: Request, id: str) -> HttpResponse:
        """The run as a `workflows.testing` test, with stand-ins for its data."""
        return HttpResponse(trials.as_test(self.get_object()), content_type="text/x-python; charset=utf-8")


class Trials(Resource[Workflow]):
    queryset = Workflow.objects.filter(deleted_at=None).defer("definition")
    lookup_field = "slug"
    write_access = Access.AUTHOR
    own_keys = ("preview", "simulate")

    @extend_schema(request=shapes.PreviewRequest, responses=shapes.Preview)
    def preview(self, request: Request, id: str, number: str) -> Response:
        """Replays the latest completed runs through this version on their recorded results. It calls nothing."""
        version = versions.find(self.get_object(), int(number))
        found = preview.of(version, self.body(shapes.PreviewRequest)["limit"] or preview.DEFAULT_RUNS)
        changed = [
            {"run": run.id, "business_key": run.business_key, **msgspec.structs.asdict(difference)}
            for run, difference in found.changed
        ]
        unreplayable = [{"run": run.id, "detail": cause} for run, cause in found.unreplayable]
        counts = {"compared": found.compared, "unchanged": found.unchanged, "cut_short": found.cut_short}
        return Response(shapes.Preview({**counts, "changed": changed, "unreplayable": unreplayable}).data)

    @extend_schema(request=shapes.SimulationRequest, responses=shapes.Simulation, tags=["workflows"])
    def simulate(self, request: Request) -> Response:
        """Starts a draft in memory, makes the moves, and shows where it then stands. It calls and stores nothing."""
        body = self.body(shapes.SimulationRequest)
        source = body["definition"] if isinstance(body["definition"], str) else json.dumps(body["definition"], indent=2)
        moves = [Move(**move) for move in body["moves"]]
        played = trials.simulate(self.tenant, source, body["input"], moves, body.get("now") or database.now())
        return Response(shapes.Simulation(played).data)
