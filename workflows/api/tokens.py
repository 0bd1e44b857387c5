"""Tokens."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.access import members, tokens
from workflows.api.base import Resource
from workflows.api.parsing import Body, Timestamp, name_field
from workflows.errors import Forbidden, invalid
from workflows.models import Member, Token

_SCOPE = "A scope is `read` or `write`, or one of them for a resource, like `runs:write`."


class TokenSerializer(serializers.ModelSerializer[Token]):
    username = serializers.CharField(source="member.username")

    class Meta:
        model = Token
        fields = ["id", "username", "name", "scopes", "created_at", "expires_at"]


class IssuedToken(TokenSerializer):
    token = serializers.CharField(help_text="Shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


class NewToken(Body):
    username = serializers.CharField(required=False, max_length=150, help_text="Default: the caller.")
    name = name_field(default="token")
    scopes = serializers.ListField(
        child=serializers.RegexField(r"^([a-z-]{1,32}:)?(read|write)$", error_messages={"invalid": _SCOPE}),
        default=list,
        max_length=100,
        help_text=f"{_SCOPE} Without any, the token may do all that its member may.",
    )
    expires_at = Timestamp(default=None, allow_null=True)


class Tokens(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Token]):
    queryset = Token.objects.select_related("member__user").order_by("-created_at")
    serializer_class = TokenSerializer

    @extend_schema(request=NewToken, responses={201: IssuedToken})
    def create(self, request: Request) -> Response:
        body = self.body(NewToken)
        username = body.pop("username", self.actor)
        member = Member.objects.of(self.tenant).select_related("user").filter(user__username=username).first()
        if member is None:
            raise invalid("username", f"There is no member `{username}`.")
        members.require_authority_over(member, self.member)
        self._require_no_wider(body["scopes"])
        token, secret = tokens.issue(member, body.pop("name"), self.actor, **body)
        return Response({**TokenSerializer(token).data, "token": secret}, 201)

    def destroy(self, request: Request, **_: Any) -> Response:
        """Revokes the token."""
        token = self.get_object()
        members.require_authority_over(token.member, self.member)
        tokens.revoke(token, self.actor)
        return Response(status=204)

    def _require_no_wider(self, scopes: list[str]) -> None:
        own = self.request.auth
        assert isinstance(own, Token)
        for resource, _, verb in (scope.rpartition(":") for scope in scopes or ["write"]):
            if not tokens.allows(own.scopes, resource, writes=verb == "write"):
                raise Forbidden("A token cannot issue one with wider scopes than its own.")
