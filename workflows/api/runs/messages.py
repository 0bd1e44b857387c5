"""Agents' conversations."""

from typing import Any

from django.db.models import F
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from rest_framework import mixins

from workflows.api.base import Resource
from workflows.api.runs.agent_serializers import MessageSerializer
from workflows.models import Message, Run
from workflows.runtime.ids import parse_run_id


class MessageFilter(filters.FilterSet):  # type: ignore[misc]
    step = filters.CharFilter()
    step_run = filters.UUIDFilter()
    kind = filters.CharFilter()


class Messages(mixins.ListModelMixin, Resource[Message]):
    """What a run's agents were told, said and called. Oldest first."""

    queryset = Message.objects.annotate(step=F("step_run__step"), index=F("step_run__index")).order_by("id")
    serializer_class = MessageSerializer
    filterset_class = MessageFilter

    def filter_queryset(self, queryset: Any) -> Any:
        run = get_object_or_404(Run.objects.of(self.tenant), id=parse_run_id(self.kwargs["id"]))
        return super().filter_queryset(queryset.filter(step_run__run=run))
