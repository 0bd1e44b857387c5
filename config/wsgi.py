"""The WSGI application."""

import io
import os
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
_django = get_wsgi_application()
_routes = get_resolver().url_patterns  # loaded now, and not during the first request

_MOST_READ = 64 << 20
_CHUNK = 1 << 16


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if environ["REQUEST_METHOD"] in ("GET", "HEAD"):
        return _django(environ, start_response)
    stream = environ["wsgi.input"]
    if not environ.get("CONTENT_LENGTH"):  # a chunked body, which Django would take for an empty one
        body = b"".join(_chunks(stream))
        environ["wsgi.input"], environ["CONTENT_LENGTH"] = io.BytesIO(body), str(len(body))
    response = _django(environ, start_response)
    for _ in _chunks(stream):  # a client that is still sending would see a broken pipe instead of the refusal
        pass
    return response


def _chunks(stream: io.BufferedIOBase) -> Iterable[bytes]:
    read = 0
    while read < _MOST_READ and (chunk := stream.read(_CHUNK)):
        read += len(chunk)
        yield chunk
