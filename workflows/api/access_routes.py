"""The routes about who may do what, and what they did."""

from django.urls import path

from workflows.api import access, audit, tokens
from workflows.api.base import route

urls = [
    *route(
        {
            "tenants": access.Tenants,
            "projects": access.Projects,
            "members": access.Members,
            "roles": access.Roles,
            "tokens": tokens.Tokens,
            "audit": audit.Audit,
        }
    ),
    path("me", access.Me.as_view({"get": "retrieve"}, basename="me")),
    path("runs/<str:id>/export", audit.Export.as_view({"get": "export"}, basename="exports")),
]
