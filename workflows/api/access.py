"""Tenants, projects, members and the audit log."""

from typing import Any

from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import transaction
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.access import members, tokens
from workflows.api.base import Resource
from workflows.api.parsing import Body, id_field, name_field
from workflows.errors import Forbidden
from workflows.models import Access, AuditEntry, Member, Project, Tenant


def _username() -> serializers.CharField:
    return serializers.CharField(max_length=150, validators=[UnicodeUsernameValidator()])


class NewTenant(Body):
    id = id_field()
    admin = _username()
    token = serializers.CharField(read_only=True, help_text="The admin's, shown this once.")


class Tenants(Resource[Tenant]):
    serializer_class = NewTenant

    @transaction.atomic
    def create(self, request: Request) -> Response:
        """Creates a tenant with its first admin. Superusers only."""
        if not self.member.user.is_superuser:
            raise Forbidden("Only a superuser can create a tenant.")
        body = self.body(NewTenant)
        members.create_tenant(body["id"], self.actor)
        admin = members.add(body["id"], body["admin"], self.member.user, access=Access.ADMIN)
        return Response({**body, "token": tokens.issue(admin, "first token", self.actor)[1]}, 201)


class ProjectSerializer(Body):
    id = id_field(source="slug")
    created_at = serializers.DateTimeField(read_only=True)


class Projects(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Project]):
    queryset = Project.objects.order_by("-id")
    serializer_class = ProjectSerializer
    lookup_field = "slug"

    def create(self, request: Request) -> Response:
        return self.show(members.create_project(self.tenant, self.body(ProjectSerializer)["slug"], self.actor), 201)


class MemberSerializer(serializers.ModelSerializer[Member]):
    username = serializers.CharField()
    email = serializers.CharField(source="user.email")

    class Meta:
        model = Member
        fields = ["username", "access", "roles", "email", "active", "created_at"]


class MemberFields(Body):
    access = serializers.ChoiceField(Access.values, required=False)
    roles = serializers.ListField(child=name_field(), required=False, max_length=1_000)
    password = serializers.CharField(required=False, allow_null=True, trim_whitespace=False, max_length=1_000)
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)


class NewMember(MemberFields):
    username = _username()


class MemberChange(MemberFields):
    active = serializers.BooleanField(required=False)


class MemberFilter(filters.FilterSet):  # type: ignore[misc]
    access = filters.ChoiceFilter(choices=Access.choices)
    active = filters.BooleanFilter()
    role = filters.CharFilter(method=lambda rows, _, role: rows.filter(roles__contains=[role]))


class Members(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource[Member]):
    queryset = Member.objects.select_related("user").order_by("-id")
    serializer_class = MemberSerializer
    filterset_class = MemberFilter
    lookup_field = "user__username"

    @extend_schema(request=NewMember)
    def create(self, request: Request) -> Response:
        body = self.body(NewMember)
        return self.show(members.add(self.tenant, body.pop("username"), self.member.user, **body), 201)

    @extend_schema(request=MemberChange)
    def partial_update(self, request: Request, **_: Any) -> Response:
        """Changes a member. `active: false` deactivates them: their login and tokens stop working."""
        return self.show(members.change(self.get_object(), self.member, **self.body(MemberChange)))


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    class Meta:
        model = AuditEntry
        fields = ["id", "at", "actor", "action", "target", "data"]


class Audit(mixins.ListModelMixin, Resource[AuditEntry]):
    queryset = AuditEntry.objects.order_by("-id")
    serializer_class = AuditEntrySerializer
    filterset_fields = ["actor", "action", "target"]
