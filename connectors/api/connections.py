"""Connections in the API. Secrets go in, and never come out."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from connectors import connections
from connectors.models import Connection
from workflows.api.base import Resource
from workflows.api.parsing import Body


class ConnectionSerializer(serializers.ModelSerializer[Connection]):
    id = serializers.CharField(source="name")

    class Meta:
        model = Connection
        fields = ["id", "name", "connector", "config", "secret_names", "created_at", "updated_at"]


class ConnectionChange(Body):
    config = serializers.DictField(required=False)
    secrets = serializers.DictField(default=dict)


class NewConnection(ConnectionChange):
    name = serializers.RegexField(
        r"^\w[\w.-]{0,127}$", error_messages={"invalid": "A name has at most 128 letters, digits, `_`, `.` and `-`."}
    )
    connector = serializers.CharField(max_length=64)


class Connections(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Connection]):
    queryset = Connection.objects.order_by("-id")
    serializer_class = ConnectionSerializer
    filterset_fields = ["connector"]
    lookup_field = "name"

    @extend_schema(request=NewConnection)
    def create(self, request: Request) -> Response:
        body = self.body(NewConnection)
        config = body.get("config", {})
        return self.show(
            connections.create(self.tenant, body["name"], body["connector"], config, body["secrets"], self.actor), 201
        )

    @extend_schema(request=ConnectionChange)
    def partial_update(self, request: Request, **_: Any) -> Response:
        """`config` replaces the old one. A secret that is left out stays, and one that is null is removed."""
        body = self.body(ConnectionChange)
        return self.show(connections.change(self.get_object(), body.get("config"), body["secrets"], self.actor))
