"""The engine's routes under `/api/v1`."""

from django.urls import path
from django.views.generic import TemplateView
from drf_spectacular.renderers import OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView

from workflows.api.access import routes
from workflows.api.base import route
from workflows.api.definitions import releases, triggers
from workflows.api.definitions import views as definitions
from workflows.api.operations import bulk, incidents, insight, installation, jobs, retention, search
from workflows.api.query import without_query
from workflows.api.runs import changes, messages, parts, signals
from workflows.api.runs import views as runs

urls = [
    *route(
        {
            "runs": runs.Runs,
            "step-runs": parts.StepRuns,
            "timers": parts.Timers,
            "compensations": parts.Compensations,
            "wakeups": parts.Wakeups,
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
    path("search", search.Finding.as_view({"get": "search"}, basename="search")),
    path("dashboard", search.Finding.as_view({"get": "dashboard"}, basename="dashboard")),
    path("runs/<str:id>/mishaps", insight.RunMishaps.as_view({"get": "mishaps"}, basename="runs")),
    path("workflows/<str:id>/heatmap", insight.WorkflowHeatmap.as_view({"get": "heatmap"}, basename="workflows")),
    *routes.urls,
    *changes.urls,
    path("runs/<str:id>/messages", messages.Messages.as_view({"get": "list"}, basename="runs")),
    path("schema", definitions.Format.as_view({"get": "format_schema"}, basename="workflows")),
    path("validate", definitions.Format.as_view({"post": "validate"}, basename="workflows")),
    path("openapi.json", without_query(SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2]))),
    path("docs", without_query(TemplateView.as_view(template_name="api_docs.html")), name="api-docs"),
]
