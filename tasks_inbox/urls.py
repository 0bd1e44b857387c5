"""The inbox's pages."""

from django.urls import path

from tasks_inbox.pages import personal, task_list, task_page

app_name = "inbox"
urlpatterns = [
    path("", task_list.task_list, name="list"),
    path("settings/", personal.personal, name="personal"),
    path("tasks/<uuid:task_id>/", task_page.task_page, name="task"),
    path("tasks/<uuid:task_id>/attachments/<uuid:attachment_id>/", task_page.download, name="attachment"),
]
