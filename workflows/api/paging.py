"""Lists come in pages of `{results, next}`. A cursor costs the same on any page, and nothing is counted.

With `format=csv`, any list comes whole, as a spreadsheet.
"""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from rest_framework import pagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from workflows.errors import invalid
from workflows.queries import paging, spreadsheet

_FORMAT = {
    "name": spreadsheet.FORMAT,
    "in": "query",
    "required": False,
    "description": "`csv` gives all that match, whatever `limit` and `cursor` say.",
    "schema": {"type": "string", "enum": ["json", spreadsheet.CSV]},
}


def wants_spreadsheet(request: Request) -> bool:
    asked = request.query_params.get(spreadsheet.FORMAT)
    if asked not in (None, "json", spreadsheet.CSV):
        raise invalid(spreadsheet.FORMAT, "It must be `json` or `csv`.")
    return asked == spreadsheet.CSV


def as_spreadsheet(name: str, shape: Any, batches: Iterable[Iterable[Any]]) -> Any:
    names = [key for key, field in shape.fields.items() if not field.write_only]
    shown = (map(shape.to_representation, rows) for rows in batches)
    return spreadsheet.response(name, names, ([map(row.get, names) for row in rows] for rows in shown))


def page_of_list(rows: list[Any], request: Request) -> tuple[list[Any], str | None]:
    """A page of an in-memory list, with the next page's URL. Without a `limit` it is the whole list."""
    cursor = request.query_params.get("cursor") or "0"
    if not re.fullmatch("[0-9]{1,9}", cursor):
        raise invalid("cursor", paging.FOREIGN_CURSOR)
    end = int(cursor) + int(request.query_params.get("limit", len(rows)))
    link = _link(request, end) if end < len(rows) else None
    return rows[int(cursor) : end], link


def _link(request: Request, cursor: str | int) -> str:
    """The URL of the page at this cursor."""
    link = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
    behind_a_proxy = settings.STEPWELL_PUBLIC_URL.startswith(f"https://{urlsplit(link).netloc}")
    return "https" + link[link.index(":") :] if behind_a_proxy else link


class Cursor(pagination.CursorPagination):
    """Pages a list as the portal does. DRF's class only reads `limit` and describes the parameters."""

    page_size, max_page_size = 100, 500
    page_size_query_param = "limit"
    page_size_query_description = "At most 500. Default: 100."

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        self._rows, self._name, self._whole = queryset, view.basename, wants_spreadsheet(request)
        asked = getattr(view, "filterset_class", None) if view.action == "list" else None
        self._walk = paging.walk_of(asked and asked(request.query_params, queryset), view.tenant)
        if self._whole:
            return []
        found = paging.page(queryset, request.query_params.get("cursor"), self.get_page_size(request) or 1, self._walk)
        self._next = found.next and _link(request, found.next)
        return found.rows

    def get_paginated_response(self, data: Any) -> Any:
        if self._whole:
            return as_spreadsheet(self._name, data.serializer.child, paging.batches(self._rows, self._walk))
        return Response({"results": data, "next": self._next})

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        cursor, limit = super().get_schema_operation_parameters(view)
        return [cursor, {**limit, "schema": {"type": "integer", "minimum": 1, "maximum": self.max_page_size}}, _FORMAT]

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"], "format": "uri"}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}
