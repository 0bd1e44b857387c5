"""The installed connectors in the API."""

from django.db.models import QuerySet
from rest_framework import mixins, serializers

from connectors.models import ConnectorDescriptor
from workflows.api.base import Resource


class ConnectorSerializer(serializers.ModelSerializer[ConnectorDescriptor]):
    id = serializers.CharField(source="connector")
    capabilities = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = ConnectorDescriptor
        fields = ["id", "version", "provider", "capabilities", "configuration_form", "status", "adapter", "release"]
        fields += ["retry_profile", "rate_limit_profile", "webhook_scheme", "certification"]


class Connectors(mixins.ListModelMixin, Resource[ConnectorDescriptor]):
    serializer_class = ConnectorSerializer
    filterset_fields = ["status"]

    def get_queryset(self) -> QuerySet[ConnectorDescriptor]:
        return ConnectorDescriptor.objects.order_by("-id")
