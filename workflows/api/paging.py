"""Lists come in pages of `{results, next}`. A cursor costs the same on any page, and nothing is counted."""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from rest_framework import exceptions, pagination
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.errors import Invalid, invalid


class Cursor(pagination.CursorPagination):
    page_size, max_page_size = 100, 500
    page_size_query_param = "limit"
    page_size_query_description = "At most 500. Default: 100."

    def get_ordering(self, request: Request, queryset: QuerySet[Any], view: Any) -> tuple[str, ...]:
        return tuple(str(field) for field in queryset.query.order_by)

    def get_page_size(self, request: Request) -> int | None:
        text = request.query_params.get("limit") or str(self.page_size)
        if not text.isdecimal() or len(text) > 9 or int(text) < 1:
            raise invalid("limit", "It must be a whole number from 1 to 500.")
        return super().get_page_size(request)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValidationError, ValueError) as error:
            if isinstance(error, Invalid):
                raise
            raise invalid("cursor", "It is not one that this list gave out. Follow `next`.") from None

    def get_paginated_response(self, data: Any) -> Response:
        link = self.get_next_link()
        if link and settings.STEPWELL_PUBLIC_URL.startswith(f"https://{urlsplit(link).netloc}"):  # behind a proxy
            link = "https" + link[link.index(":") :]
        return Response({"results": data, "next": link})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"], "format": "uri"}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}
