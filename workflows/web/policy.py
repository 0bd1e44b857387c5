"""The content security policy. It is the same for every reply, and allows nothing inline and nothing from elsewhere."""

from base64 import b64encode
from hashlib import sha256

from django.http import HttpRequest, HttpResponse

from workflows.web.base import Middleware

# The one block of CSS that Unfold writes into a list's page.
_UNFOLDS_RULE = b"\n            #changelist table thead th:first-child {width: inherit}\n        "

POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        f"style-src 'self' 'sha256-{b64encode(sha256(_UNFOLDS_RULE).digest()).decode()}'",
        "img-src 'self' data:",
        "font-src 'self'",
        "frame-src 'self'",  # for the preview of a PDF. No page lets itself be framed.
        "connect-src 'self'",
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    ]
)


class ContentSecurityPolicy(Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.setdefault("Content-Security-Policy", POLICY)
        return response
