"""Step runs, timers, compensation entries and wakeups, across runs."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers

from workflows.api.base import Resource
from workflows.api.runs.operator_actions import TimerActions
from workflows.api.runs.serializers import CompensationSerializer, StepRunSerializer
from workflows.models import CompensationEntry, StepRun, Timer, Wakeup
from workflows.queries import run_parts, wakeups

_BY_RUN = "The newest run's first. A page looks through 5,000 runs, so one that has a `next` may be short or empty."


class _OfARun(serializers.Serializer[Any]):
    run = serializers.UUIDField(source="run_id")
    workflow = serializers.CharField(source="run.workflow")


class StepRunSummary(_OfARun, serializers.ModelSerializer[StepRun]):
    class Meta:
        model = StepRun
        fields = ["id", "run", "workflow", "step", "kind", "iteration", "index", "status", "error"]
        fields += ["started_at", "ended_at"]


class WholeStepRun(_OfARun, StepRunSerializer):
    class Meta(StepRunSerializer.Meta):
        fields = [*StepRunSerializer.Meta.fields, "run", "workflow"]


class StepRuns(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[StepRun]):
    __doc__ = _BY_RUN
    queryset = StepRun.objects.prefetch_related("run")
    filterset_class = run_parts.StepRunFilter

    def get_queryset(self) -> QuerySet[StepRun]:
        rows = super().get_queryset()
        return rows.defer("input", "output") if self.action == "list" else rows

    def get_serializer_class(self) -> type[serializers.BaseSerializer[Any]]:
        return StepRunSummary if self.action == "list" else WholeStepRun


class TimerSerializer(_OfARun, serializers.ModelSerializer[Timer]):
    step_run = serializers.UUIDField(source="step_run_id", allow_null=True)

    class Meta:
        model = Timer
        fields = ["id", "run", "workflow", "step_run", "purpose", "status", "due_at", "ended_at"]


class Timers(mixins.ListModelMixin, mixins.RetrieveModelMixin, TimerActions):
    __doc__ = f"{_BY_RUN} With `status=pending` alone, the soonest comes first."
    queryset = Timer.objects.prefetch_related("run")
    serializer_class = TimerSerializer
    filterset_class = run_parts.TimerFilter


class CompensationEntrySerializer(_OfARun, CompensationSerializer):
    id = serializers.UUIDField(source="step_run_id")

    class Meta(CompensationSerializer.Meta):
        fields = ["id", "run", "workflow", *CompensationSerializer.Meta.fields]


class Compensations(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[CompensationEntry]):
    __doc__ = f"{_BY_RUN} An entry's id is that of the step run that it undoes."
    queryset = CompensationEntry.objects.prefetch_related("run").defer("result")
    serializer_class = CompensationEntrySerializer
    filterset_class = run_parts.CompensationFilter


class WakeupSerializer(serializers.ModelSerializer[Wakeup]):
    run = serializers.UUIDField(source="run_id", allow_null=True)
    state = serializers.ChoiceField(wakeups.STATES)

    class Meta:
        model = Wakeup
        fields = ["id", "queue", "kind", "state", "run", "subject", "due_at", "deliveries", "failures"]


class Wakeups(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Wakeup]):
    """The work on the bus, the next first."""

    queryset = Wakeup.objects.all()
    serializer_class = WakeupSerializer
    filterset_class = wakeups.WakeupFilter

    def get_queryset(self) -> QuerySet[Wakeup]:
        rows = super().get_queryset()
        return rows if getattr(self, "swagger_fake_view", False) else wakeups.with_state(rows)
