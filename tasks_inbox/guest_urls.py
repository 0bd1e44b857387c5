"""The pages for people without an account."""

from django.urls import path

from tasks_inbox.pages.guests import files, guest_task, public_form

app_name = "guests"
urlpatterns = [
    path("forms/<slug:tenant>/<slug:slug>/", public_form.public_form, name="form"),
    path("forms/<slug:tenant>/<slug:slug>/files/", files.upload_to_form),
    path("forms/<slug:tenant>/<slug:slug>/files/<uuid:file_id>/", files.from_form),
    path("receipt/<slug:secret>/", public_form.receipt, name="receipt"),
    path("status/<slug:secret>/", public_form.status, name="status"),
    path("guest/thanks/", guest_task.thanks, name="thanks"),
    path("guest/<slug:secret>/", guest_task.guest_task, name="task"),
    path("guest/<slug:secret>/files/", files.upload_to_task),
    path("guest/<slug:secret>/files/<uuid:file_id>/", files.from_task),
]
