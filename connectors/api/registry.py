"""The registry in the API."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from connectors import registry
from workflows.api.base import Resource


class ConnectorSerializer(serializers.Serializer[registry.Connector]):
    id = serializers.CharField()
    version = serializers.IntegerField()
    provider = serializers.CharField()
    status = serializers.CharField()


class Connectors(Resource[Any]):
    serializer_class = ConnectorSerializer

    def list(self, request: Request) -> Response:
        return Response({"results": [ConnectorSerializer(each).data for each in registry.installed().values()]})
