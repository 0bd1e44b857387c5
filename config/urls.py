"""Every route. `/healthz` and `/readyz` are answered earlier, by `workflows.web.failures`."""

from django.urls import include, path, re_path

from connectors import api as connectors_api
from connectors.webhooks import ingress
from tasks_inbox import api as tasks_api
from workflows.admin import site
from workflows.admin.operations import installation
from workflows.api import routes
from workflows.api.operations import metrics
from workflows.web import files

urlpatterns = [
    re_path(r"^hooks/(?P<ref>[^/]+)/?$", ingress.receive),
    # Tried in order, so the hottest come first.
    path("api/v1/", include([*tasks_api.urls, *routes.urls, *connectors_api.urls, *tasks_api.case_urls])),
    path("metrics", metrics.Metrics.as_view()),
    path("admin/resume/", installation.resume, name="resume"),
    path("", include("workflows.web.urls")),
    path("admin/", site.urls),
    path("inbox/files/", files.upload, name="files"),
    path("inbox/files/<uuid:file_id>/", files.download, name="file"),
    path("inbox/", include("tasks_inbox.urls")),
    path("", include("tasks_inbox.guest_urls")),
]

handler400 = "workflows.web.failures.bad_request"
handler403 = "workflows.web.failures.forbidden"
handler404 = "workflows.web.failures.not_found"
handler500 = "workflows.web.failures.server_error"
