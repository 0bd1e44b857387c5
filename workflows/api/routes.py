"""The engine's routes under `/api/v1`."""

from django.urls import path
from django.views.generic import TemplateView
from drf_spectacular.renderers import OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView

from workflows.api import (
    access_routes,
    bulk,
    changes,
    definitions,
    finding,
    incidents,
    insight,
    installation,
    jobs,
    messages,
    releases,
    retention,
    run_parts,
    runs,
    signals,
    triggers,
)
from workflows.api.base import route
from workflows.api.query import without_query

urls = [
    *route(
        {
            "runs": runs.Runs,
            "step-runs": run_parts.StepRuns,
            "timers": run_parts.Timers,
            "compensations": run_parts.Compensations,
            "wakeups": run_parts.Wakeups,
            "signals": signals.Signals,
            "incidents": incidents.Incidents,
            "dead-letters": incidents.DeadLetters,
            "bulk-actions": bulk.BulkActions,
            "workflows": definitions.Workflows,
            "versions": releases.Versions,
            "releases": releases.Releases,
            "step-definitions": releases.StepDefinitions,
            "edge-definitions": releases.EdgeDefinitions,
            "publications": releases.Publications,
            "scheduled-actions": releases.ScheduledActions,
            "triggers": triggers.Triggers,
            "firings": triggers.Firings,
            "jobs": jobs.Jobs,
            "job-runs": jobs.JobRuns,
            "retention-policies": retention.RetentionPolicies,
            "legal-holds": retention.LegalHolds,
        }
    ),
    *installation.urls,
    path("search", finding.Finding.as_view({"get": "search"}, basename="search")),
    path("dashboard", finding.Finding.as_view({"get": "dashboard"}, basename="dashboard")),
    path("runs/<str:id>/mishaps", insight.RunMishaps.as_view({"get": "mishaps"}, basename="runs")),
    path("workflows/<str:id>/heatmap", insight.WorkflowHeatmap.as_view({"get": "heatmap"}, basename="workflows")),
    *access_routes.urls,
    *changes.urls,
    path("runs/<str:id>/messages", messages.Messages.as_view({"get": "list"}, basename="runs")),
    path("schema", definitions.Format.as_view({"get": "format_schema"}, basename="workflows")),
    path("validate", definitions.Format.as_view({"post": "validate"}, basename="workflows")),
    path("openapi.json", without_query(SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2]))),
    path("docs", without_query(TemplateView.as_view(template_name="api_docs.html")), name="api-docs"),
]
