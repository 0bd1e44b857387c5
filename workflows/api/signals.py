"""Signals."""

from datetime import timedelta

from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.api.openapi import IDEMPOTENCY_KEY
from workflows.api.parsing import Body, name_field
from workflows.language.durations import parse_plain_duration
from workflows.models import Access, Signal
from workflows.runtime import signals


class SignalSerializer(serializers.ModelSerializer[Signal]):
    run = serializers.UUIDField(source="run_id", allow_null=True)

    class Meta:
        model = Signal
        fields = ["id", "name", "key", "run", "payload", "sent_by", "created_at", "expires_at", "consumed_at"]


class RunSignal(Body):
    name = name_field()
    payload = serializers.JSONField(default=None, allow_null=True)


class KeyedSignal(RunSignal):
    key = name_field()
    ttl = serializers.CharField(required=False, help_text="How long it waits for a step. Default: 7d.")

    def validate_ttl(self, text: str) -> timedelta:
        try:
            return parse_plain_duration(text)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class SignalFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter()
    key = filters.CharFilter()
    run = filters.UUIDFilter()


class Signals(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Signal]):
    queryset = Signal.objects.order_by("-id")
    serializer_class = SignalSerializer
    filterset_class = SignalFilter
    write_access = Access.OPERATOR

    @extend_schema(request=KeyedSignal, parameters=[IDEMPOTENCY_KEY], responses={202: SignalSerializer})
    def create(self, request: Request) -> Response:
        """Goes to the step that has waited longest for this name and key, or is kept until one does."""
        key = request.headers.get("Idempotency-Key")
        sent = signals.send_by_key(self.tenant, **self.body(KeyedSignal), actor=self.actor, idempotency_key=key)
        return self.show(self.get_queryset().get(id=sent), 202)
