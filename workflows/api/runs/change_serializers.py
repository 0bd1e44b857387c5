"""The requests and replies of migrations, restarts, previews and simulations."""

from typing import Any, get_args

from rest_framework import serializers

from workflows.api.parsing import Body, Reason, Timestamp, id_field, name_field
from workflows.api.runs.operator_actions import Order
from workflows.api.runs.serializers import RunSerializer
from workflows.engine import migration_plan
from workflows.language.data import Json
from workflows.publishing.preview import DEFAULT_RUNS, MOST_RUNS
from workflows.replay import comparison, simulation


def _number(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=2**31 - 1, **options)


def _object(**options: Any) -> serializers.DictField:
    return serializers.DictField(default=dict, **options)


class Migration(Order):
    version = _number(help_text="Any that was published. Default: the published one.")
    steps = _object(child=id_field(), help_text="Old step ids to new ones. A step keeps its id by default.")
    state = _object(help_text="Keys to merge into the state, for those that the new version reads.")
    dry_run = serializers.BooleanField(default=False, help_text="Only give the plan.")
    confirm_overdue = serializers.BooleanField(
        default=False, help_text="Move the run even though the plan has `overdue` timers."
    )


class PlanItem(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text=f"One of: {', '.join(get_args(migration_plan.Kind))}.")
    action = serializers.CharField(help_text=f"One of: {', '.join(get_args(migration_plan.Action))}.")
    step = serializers.CharField()
    index = serializers.IntegerField(allow_null=True)
    id = serializers.UUIDField(allow_null=True, help_text="Of the task, timer, child, incident or undone step run.")
    purpose = serializers.CharField(
        allow_null=True, help_text="Of a timer: timer, timeout, due, escalation, retry, start."
    )
    due = serializers.DateTimeField(allow_null=True)
    note = serializers.CharField(allow_null=True)
    overdue = serializers.BooleanField(help_text="A timer that is added, and whose time has already passed.")


class MigratedRun(RunSerializer):
    plan = PlanItem(many=True)
    notes = serializers.ListField(child=serializers.CharField())

    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "plan", "notes"]


class Restart(Reason):
    step = id_field()
    iteration = _number(help_text="Which entry into the step. Default: the last.")
    version = _number(help_text="Any that was published. Default: the run's own.")
    steps = _object(child=id_field(), help_text="For another version: old step ids to new ones.")
    state = _object(help_text="Keys to merge into the state that the run had there.")
    repeat = serializers.ListField(
        child=id_field(), required=False, help_text="The steps whose writes may be made again, under new keys."
    )


class PreviewRequest(Body):
    limit = serializers.IntegerField(default=DEFAULT_RUNS, allow_null=True, min_value=1, max_value=MOST_RUNS)


class ChangedRun(serializers.Serializer[Any]):
    run = serializers.UUIDField()
    business_key = serializers.CharField(allow_null=True)
    kind = serializers.CharField(help_text=f"What differs first. One of: {', '.join(get_args(comparison.Kind))}.")
    step = serializers.CharField(allow_null=True, help_text="The last that both paths share, or the one that differs.")
    was = serializers.JSONField(allow_null=True)
    now = serializers.JSONField(allow_null=True)
    needs = serializers.CharField(
        allow_null=True, help_text="The step whose result it would need, and nobody recorded."
    )
    ends = serializers.CharField(allow_null=True, help_text="Otherwise: how it would end, or `incident`.")
    output = serializers.JSONField(allow_null=True)
    error = serializers.CharField(allow_null=True)


class UnreplayableRun(serializers.Serializer[Any]):
    run = serializers.UUIDField()
    detail = serializers.CharField()


class Preview(serializers.Serializer[Any]):
    compared = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    changed = ChangedRun(many=True)
    unreplayable = UnreplayableRun(many=True, help_text="These were not compared.")
    cut_short = serializers.BooleanField(help_text="Time ran out before `limit` was reached.")


class Move(Body):
    do = serializers.ChoiceField(simulation.VERBS)
    step = id_field(required=False, allow_null=True)
    index = serializers.IntegerField(required=False, allow_null=True, min_value=0, help_text="The item, for `each`.")
    outcome = name_field(required=False, help_text="For `complete`.")
    by = name_field(required=False, help_text="For `complete`.")
    data = serializers.JSONField(  # type: ignore[assignment]
        required=False, allow_null=True, help_text="A task's data, a result, a payload, details, or a retry's state."
    )
    tool = name_field(required=False, help_text="For `return` from a model: the tool that it asks for, with `data`.")
    code = name_field(required=False, help_text="For `fail`.")
    transient = serializers.BooleanField(required=False, help_text="For `fail`: whether the call may be tried again.")
    name = name_field(required=False, help_text="For `signal`.")
    time = name_field(required=False, help_text="For `advance`: a duration or a timestamp.")


class SimulationRequest(Body):
    definition = serializers.JSONField(help_text="YAML or JSON text, or the definition itself.")
    input = _object()
    moves = serializers.ListField(child=Move(), default=list, max_length=simulation.MOST_MOVES)
    now = Timestamp(required=False, allow_null=True, help_text="When the run starts. Default: now.")


class Wanted(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="One of: incident, task, call, turn, child, signal.")
    step = serializers.CharField()
    index = serializers.IntegerField(allow_null=True)
    about = serializers.DictField()


class Simulation(serializers.Serializer[Any]):
    status = serializers.CharField(source="run.status")
    now = serializers.DateTimeField()
    path = serializers.ListField(child=serializers.CharField(), source="run.path")
    state = serializers.DictField(source="run.state")
    output = serializers.SerializerMethodField(allow_null=True)
    error = serializers.JSONField(source="run.error", allow_null=True)
    wanted = Wanted(many=True, help_text="What a move can answer.")
    next_timer = serializers.DateTimeField(allow_null=True)
    diagram = serializers.CharField(help_text="SVG.")
    test = serializers.CharField(source="as_test", help_text="All this as a `workflows.testing` test.")

    def get_output(self, played: simulation.Simulation) -> Json:
        return played.run.output if played.run.status == "completed" else None
