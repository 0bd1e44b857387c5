"""The routes that pause and resume the whole installation."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.api.parsing import Body
from workflows.bus import pause
from workflows.errors import Forbidden
from workflows.models import Pause
from workflows.runtime import pausing


class InstallationSerializer(serializers.Serializer[Any]):
    paused = serializers.BooleanField()
    paused_at = serializers.DateTimeField(allow_null=True)
    reason = serializers.CharField(allow_null=True, help_text="Only a superuser is told.")


class PauseReason(Body):
    reason = serializers.CharField(max_length=2_000)


class Installation(Resource[Pause]):
    serializer_class = InstallationSerializer
    filter_backends = ()

    def retrieve(self, request: Request) -> Response:
        """While everything is paused, requests are served and kept, but no worker takes any work."""
        paused = pause.current()
        reason = paused.reason if paused and self.member.user.is_superuser else None
        shown = {"paused": paused is not None, "paused_at": paused and paused.since, "reason": reason}
        return Response(InstallationSerializer(shown).data)

    @extend_schema(request=PauseReason)
    def pause(self, request: Request) -> Response:
        """Pauses everything. Superuser only."""
        pausing.pause(self.tenant, self.actor, self._reason())
        return self.retrieve(request)

    @extend_schema(request=PauseReason)
    def resume(self, request: Request) -> Response:
        """Lets the workers take work again. Superuser only."""
        pausing.resume(self.tenant, self.actor, self._reason())
        return self.retrieve(request)

    def _reason(self) -> str:
        if not self.member.user.is_superuser:
            raise Forbidden("Only a superuser pauses or resumes everything, since that holds for all tenants.")
        return str(self.body(PauseReason)["reason"])
