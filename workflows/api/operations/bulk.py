"""Bulk actions."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.access import token_scopes
from workflows.api.base import Resource
from workflows.api.parsing import Reason
from workflows.bulk import actions, catalog
from workflows.bulk.targets import TARGETS, Filter
from workflows.errors import Forbidden, invalid
from workflows.language.data import JsonObject, as_text
from workflows.models import Access, Token
from workflows.models.bulk import BULK_STATUSES, OUTCOMES, BulkAction, BulkItem
from workflows.queries.filters import any_of

_LARGEST = 2**31 - 1


class BulkActionSerializer(serializers.ModelSerializer[BulkAction]):
    counts = serializers.DictField(
        child=serializers.IntegerField(), help_text=f"Rows by outcome: {', '.join(OUTCOMES)}."
    )

    class Meta:
        model = BulkAction
        fields = ["id", "target", "action", "filter", "parameters", "reason", "per_second", "stop_after", "status"]
        fields += ["total", "counts", "created_by", "stopped_by", "created_at", "ended_at"]


class BulkItemSerializer(serializers.ModelSerializer[BulkItem]):
    id = serializers.UUIDField(source="subject", help_text="Of the run, incident or dead letter.")
    run = serializers.UUIDField(source="run_id", allow_null=True)

    class Meta:
        model = BulkItem
        fields = ["id", "run", "outcome", "code", "detail"]


class BulkPreview(serializers.Serializer[Any]):
    total = serializers.IntegerField()
    sample = BulkItemSerializer(many=True, help_text="The first rows, rehearsed and rolled back.")


class BulkParameter(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField()
    required = serializers.BooleanField()  # type: ignore[assignment]
    help = serializers.CharField()


class BulkKind(serializers.Serializer[Any]):
    target = serializers.CharField()
    action = serializers.CharField(source="name")
    explanation = serializers.CharField()
    access = serializers.CharField()
    parameters = BulkParameter(many=True)


class NewBulkAction(Reason):
    target = serializers.ChoiceField(list(TARGETS))
    action = serializers.CharField(max_length=32, help_text="One of `GET /bulk-actions/kinds`.")
    filter = serializers.DictField(
        help_text="The list's own filters, and `id`. Each is a value or a list. `{}` is all."
    )
    parameters = serializers.DictField(required=False)
    per_second = serializers.IntegerField(min_value=1, max_value=actions.MOST_PER_SECOND, default=actions.PER_SECOND)
    stop_after = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=1,
        max_value=_LARGEST,
        help_text="It stops by itself once so many rows have failed again or been refused.",
    )
    at_most = serializers.IntegerField(
        required=False, allow_null=True, min_value=0, help_text="If more rows match: 409 `selection_grew`."
    )
    dry_run = serializers.BooleanField(default=False, help_text="Answers 200 with a preview, and changes nothing.")

    def validate_filter(self, given: JsonObject) -> Filter:
        listed = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
        for name, values in listed.items():
            if not all(isinstance(value, str | int | float) for value in values):
                raise serializers.ValidationError({name: "It must be text, a number, or a list of those."})
        return {name: [as_text(value) for value in values] for name, values in listed.items()}


class BulkActionFilter(filters.FilterSet):  # type: ignore[misc]
    status = any_of(BULK_STATUSES)
    target = filters.CharFilter()
    action = filters.CharFilter()


class BulkActions(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[BulkAction]):
    queryset = BulkAction.objects.order_by("-id")
    serializer_class = BulkActionSerializer
    filterset_class = BulkActionFilter
    write_access = Access.OPERATOR

    @extend_schema(request=NewBulkAction, responses={200: BulkPreview, 201: BulkActionSerializer})
    def create(self, request: Request) -> Response:
        """Chooses the rows that match now. Workers then act on them, oldest first."""
        body = self.body(NewBulkAction)
        dry_run, wanted = body.pop("dry_run"), actions.Request(**body)
        assert isinstance(request.auth, Token)
        if not token_scopes.allow(request.auth.scopes, wanted.target, writes=True):
            raise Forbidden(f"This needs the scope `{wanted.target}:write` too, which the token lacks.")
        if dry_run:
            return Response(BulkPreview(actions.preview(self.member, wanted)).data)
        return self.show(actions.start(self.member, wanted), 201)

    @extend_schema(responses=BulkKind(many=True), filters=False)
    @action(detail=False)
    def kinds(self, request: Request) -> Response:
        """What can be done to each target, and with which parameters."""
        known = [kind for target in TARGETS for kind in catalog.of(target).values()]
        return self.one_page(known, BulkKind)

    @extend_schema(
        responses=BulkItemSerializer(many=True), parameters=[OpenApiParameter("outcome", enum=OUTCOMES)], filters=False
    )
    @action(detail=True)
    def items(self, request: Request, id: str) -> Response:
        """The action's rows, in the order in which they are processed."""
        rows, outcome = self.get_object().items.order_by("id"), request.query_params.get("outcome")
        if outcome and outcome not in OUTCOMES:
            raise invalid("outcome", f"It must be one of: {', '.join(OUTCOMES)}.")
        return self.page(rows.filter(outcome=outcome) if outcome else rows, BulkItemSerializer)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, id: str) -> Response:
        """Stops the action. Rows that were already requeued go on, and are still counted."""
        return self.show(actions.stop(self.tenant, self.get_object().id, self.actor, self.body(Reason).get("reason")))
