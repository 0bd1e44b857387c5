"""The routes about who may do what, and what they did."""

from django.urls import path

from workflows.api.access import audit, members, tokens
from workflows.api.base import route

urls = [
    *route(
        {
            "tenants": members.Tenants,
            "projects": members.Projects,
            "members": members.Members,
            "roles": members.Roles,
            "tokens": tokens.Tokens,
            "audit": audit.Audit,
        }
    ),
    path("me", members.Me.as_view({"get": "retrieve"}, basename="me")),
    path("runs/<str:id>/export", audit.Export.as_view({"get": "export"}, basename="exports")),
]
