"""The base of every resource."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from django.db import OperationalError, models
from django.urls import URLPattern, URLResolver
from rest_framework import routers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from workflows import database
from workflows.api.paging import as_spreadsheet, wants_spreadsheet
from workflows.api.parsing import Body
from workflows.models import Access, Member, Token

_M = TypeVar("_M", bound=models.Model)


class Resource(viewsets.GenericViewSet[_M]):
    """`queryset` gives the rows and their order. Whatever is read through it is narrowed to the caller's tenant."""

    read_access = Access.VIEWER
    write_access = Access.ADMIN
    lookup_url_kwarg = "id"
    lookup_value_regex = "[^/]+"

    @property
    def member(self) -> Member:
        assert isinstance(self.request.auth, Token)
        return self.request.auth.member

    @property
    def tenant(self) -> str:
        return self.member.tenant_id

    @property
    def actor(self) -> str:
        return self.member.username

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if (method := str(request.method).lower()) in ("post", "patch") and hasattr(self, method):
            setattr(self, method, _again_after_deadlock(getattr(self, method)))

    def get_queryset(self) -> models.QuerySet[_M]:
        rows = super().get_queryset()
        return rows.none() if getattr(self, "swagger_fake_view", False) else rows.filter(tenant_id=self.tenant)

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action == "list" else queryset

    def body(self, shape: type[Body]) -> dict[str, Any]:
        if isinstance(self.request.data, dict):
            return dict(_built(shape).run_validation(self.request.data))
        serializer = shape(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def show(self, row: _M | None = None, status: int = 200) -> Response:
        """The row as `retrieve` shows it. Without one, the row at this address, read afresh."""
        return Response(self.get_serializer(row or self.get_object()).data, status)

    def page(self, rows: models.QuerySet[Any], shape: type[serializers.BaseSerializer[Any]]) -> Response:
        return self.get_paginated_response(shape(self.paginate_queryset(rows), many=True).data)

    def one_page(self, rows: Iterable[Any], shape: type[serializers.BaseSerializer[Any]]) -> Response:
        """For a short list that is no table's rows."""
        if wants_spreadsheet(self.request):
            sheet: Response = as_spreadsheet(str(self.basename), shape(), [rows])
            return sheet
        return Response({"results": shape(rows, many=True).data, "next": None})


def represent(shape: Callable[[], serializers.BaseSerializer[Any]], row: models.Model) -> dict[str, Any]:
    """For a hot route, and a shape that needs no context. Building a serializer's fields takes a millisecond."""
    return dict(_built(shape).to_representation(row))


@cache
def _built(shape: Any) -> Any:
    return shape()


def _again_after_deadlock(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Two runs can claim the same business keys in opposite orders. PostgreSQL then rolls one request back whole."""

    def retrying(*args: Any, **kwargs: Any) -> Any:
        for _ in range(2):
            try:
                return handler(*args, **kwargs)
            except OperationalError as error:
                if not database.is_deadlock(error):
                    raise
        return handler(*args, **kwargs)

    return retrying


def route(resources: dict[str, type[Resource[Any]]]) -> list[URLPattern | URLResolver]:
    """A resource's name is its path, and what a token's scope calls it."""
    router = routers.SimpleRouter(trailing_slash=False)
    for name, resource in resources.items():
        router.register(name, resource, basename=name)
    return list(router.urls)
