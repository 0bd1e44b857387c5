"""Files."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Resource
from workflows.errors import invalid
from workflows.files import readers, serving, uploads
from workflows.language import files, limits
from workflows.language.limits import Limit
from workflows.models import Access, File
from workflows.runtime import idempotency
from workflows.tools.files import chunks

NAME = OpenApiParameter("name", str, required=True, description="The file's name.")
_FORM = "The body must be the file's bytes, and not a form. With curl, use `--data-binary @FILE` in place of `-F`."


class FileSerializer(serializers.ModelSerializer[File]):
    file = serializers.UUIDField(source="id")

    class Meta:
        model = File
        fields = files.KEYS


class Files(Resource[File]):
    """A file is readable by its uploader, and by whoever may see a case that it belongs to."""

    queryset = File.objects.all()
    serializer_class = FileSerializer
    read_access = write_access = Access.MEMBER
    own_keys = ("create",)

    @extend_schema(request={"*/*": OpenApiTypes.BINARY}, parameters=[NAME], responses={201: FileSerializer})
    def create(self, request: Request) -> Response:
        """Stores the request's body as a file. The reply is the value that stands for it in a run's data."""
        if uploads.ASKING in request.META:
            return Response(status=202)
        if request.content_type.startswith("multipart/form-data"):
            raise invalid("Content-Type", _FORM)
        name = files.clean_name(request.query_params.get("name", ""))
        with body_of(request, limits.FILE_BYTES) as content:
            asked = [name, content.sha256]
            key = idempotency.key(self.tenant, f"file {self.member.pk}", request.headers.get("Idempotency-Key"), asked)
            # Outside the key's transaction, since a bucket can be slow. A repeat leaves an unused upload to clean-up.
            file = uploads.store(self.tenant, self.actor, name, content, request.content_type)
        first, is_new = idempotency.once(key, lambda: file.id)
        return self.show(file if is_new else readers.find(self.member, first), 201)

    def retrieve(self, request: Request, id: str) -> Response:
        return self.show(readers.find(self.member, id))

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    @action(detail=True)
    def content(self, request: Request, id: str) -> StreamingHttpResponse:
        """The file's bytes."""
        return serving.to_program(readers.find(self.member, id))


@contextmanager
def body_of(request: Request, limit: Limit) -> Iterator[uploads.Content]:
    with uploads.received(chunks(request.stream or b""), limit) as content:
        uploads.require_some(content)
        yield content
