"""Every route. `/healthz` and `/readyz` are answered earlier, by `workflows.api.middleware`."""

from django.urls import include, path, re_path

from connectors import admin as connectors_admin  # noqa: F401  it adds its pages to the portal
from connectors import api as connectors_api
from connectors.webhooks import ingress
from tasks_inbox.api import routes as task_routes
from workflows.admin import installation, site
from workflows.api import metrics, routes

urlpatterns = [
    re_path(r"^hooks/(?P<ref>[^/]+)/?$", ingress.receive),
    path("api/v1/", include([*task_routes.urls, *routes.urls, *connectors_api.urls])),  # tried in order, hottest first
    path("metrics", metrics.Metrics.as_view()),
    path("admin/resume/", installation.resume, name="resume"),
    path("", include("workflows.web.urls")),
    path("admin/", site.urls),
    path("inbox/", include("tasks_inbox.urls")),
]

handler400 = "workflows.api.middleware.bad_request"
handler403 = "workflows.api.middleware.forbidden"
handler404 = "workflows.api.middleware.not_found"
handler500 = "workflows.api.middleware.server_error"
