"""Runs."""

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows import diagrams
from workflows.api import run_shapes as shapes
from workflows.api.base import Resource
from workflows.api.definitions import SVG, svg_response
from workflows.api.openapi import IDEMPOTENCY_KEY
from workflows.api.parsing import Reason
from workflows.api.signals import RunSignal, SignalSerializer
from workflows.engine import events
from workflows.finding.runs import RunFilter
from workflows.models import Access, Run, Signal
from workflows.runtime import orders, signals, start
from workflows.runtime.ids import parse_run_id
from workflows.runtime.store import Cause

_WITHOUT_DATA = ("list", "steps", "history", "compensations", "diagram")


@extend_schema_view(
    list=extend_schema(description="Newest first. `part.NAME=value` filters by a business reference's part.")
)
class Runs(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Run]):
    queryset = Run.objects.order_by("-id")
    filterset_class = RunFilter
    write_access = Access.OPERATOR

    def get_queryset(self) -> QuerySet[Run]:
        runs = super().get_queryset()
        return runs if self.action in _WITHOUT_DATA else runs.select_related("snapshot")

    def get_serializer_class(self) -> type[shapes.RunSummary]:
        return shapes.RunSummary if self.action == "list" else shapes.RunSerializer

    @extend_schema(
        request=shapes.NewRun,
        parameters=[IDEMPOTENCY_KEY],
        responses={200: shapes.RunSerializer, 201: shapes.RunSerializer},
    )
    def create(self, request: Request) -> Response:
        """Starts a run, and shows it at its first wait or call."""
        wanted = start.Request(**self.body(shapes.NewRun))
        with transaction.atomic():
            started = start.start(self.tenant, wanted, Cause(self.actor), request.headers.get("Idempotency-Key"))
            run = self.get_queryset().get(id=started.id)
        return self.show(run, 201 if started.created else 200)

    @extend_schema(responses=shapes.StepRunSerializer(many=True), filters=False)
    @action(detail=True)
    def steps(self, request: Request, id: str) -> Response:
        """Oldest first."""
        return self.page(
            self.get_object().steps.prefetch_related("attempts").order_by("position"), shapes.StepRunSerializer
        )

    @extend_schema(responses=shapes.EventSerializer(many=True), filters=False)
    @action(detail=True, url_path="events")
    def history(self, request: Request, id: str) -> Response:
        """Oldest first, and without gaps."""
        return self.page(self.get_object().events.order_by("sequence"), shapes.EventSerializer)

    @extend_schema(responses=shapes.CompensationSerializer(many=True), filters=False)
    @action(detail=True)
    def compensations(self, request: Request, id: str) -> Response:
        """Latest first, which is the order in which they are undone."""
        return self.page(self.get_object().compensations.order_by("-order"), shapes.CompensationSerializer)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def snapshot(self, request: Request, id: str) -> Response:
        """The engine's own state, for diagnosis. Its shape may change with its `format`."""
        stored = self.get_object().snapshot
        return Response({**stored.control, "input": stored.input, "state": stored.state})

    @extend_schema(responses=SVG)
    @action(detail=True, url_path=r"diagram\.svg")
    def diagram(self, request: Request, id: str) -> HttpResponse:
        return svg_response(diagrams.of_run(self.get_object()))

    @extend_schema(request=RunSignal, parameters=[IDEMPOTENCY_KEY], responses={202: SignalSerializer})
    @action(detail=True, methods=["post"], url_path="signals")
    def signal(self, request: Request, id: str) -> Response:
        """A signal that comes before its step is kept for it."""
        body, key = self.body(RunSignal), request.headers.get("Idempotency-Key")
        sent = signals.send_to_run(self.tenant, id, body["name"], body["payload"], self.actor, key)
        return Response(SignalSerializer(Signal.objects.of(self.tenant).get(id=sent)).data, 202)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, id: str) -> Response:
        """Withdraws the live steps, and undoes the finished ones that name a compensation."""
        return self._order(id, events.Cancel)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def terminate(self, request: Request, id: str) -> Response:
        """Ends the run and its children at once, and undoes nothing."""
        return self._order(id, events.Terminate)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, id: str) -> Response:
        """Nothing new starts. What arrives or falls due is kept until the run resumes."""
        return self._order(id, events.Pause)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, id: str) -> Response:
        return self._order(id, events.Resume)

    def _order(self, run_id: str, order: type[events.Order]) -> Response:
        given = order(**self.body(Reason))
        with transaction.atomic():
            orders.give(self.tenant, parse_run_id(run_id), given, self.actor)
            return self.show()
