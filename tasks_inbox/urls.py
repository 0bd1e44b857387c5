"""The inbox's pages."""

from django.urls import path
from django.views.generic import RedirectView

app_name = "inbox"
urlpatterns = [
    path("", RedirectView.as_view(url="/api/v1/docs"), name="list"),
    path("tasks/<uuid:task_id>/", RedirectView.as_view(url="/api/v1/docs"), name="task"),
]
