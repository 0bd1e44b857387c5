"""The address at which pages link to a file."""

from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.http import require_safe

from workflows.access import sessions
from workflows.errors import NotFound
from workflows.files import readers, serving
from workflows.web.base import refusal


@require_safe
def download(request: HttpRequest, file_id: UUID) -> HttpResponseBase:
    """With `?preview`, a picture or a PDF opens in the browser."""
    if (member := sessions.member(request)) is None:
        return redirect_to_login(request.get_full_path())
    try:
        return serving.to_browser(readers.find(member, file_id), preview="preview" in request.GET)
    except NotFound as error:
        return refusal(request, 404, error.code, error.message)
