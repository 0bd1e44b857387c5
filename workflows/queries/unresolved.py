"""The filter for rows that stay on the overview until someone deals with them."""

from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field


@extend_schema_field(str)
class UnresolvedFilter(filters.TypedChoiceFilter):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(choices=[("true", "true"), ("false", "false")], **options)

    def filter(self, qs: QuerySet[Any], value: str) -> Any:
        return qs.filter(qs.model.unresolved() if value == "true" else ~qs.model.unresolved()) if value else qs
