"""What a tenant has, for the validator to check a definition's names against."""

from collections.abc import Callable, Iterable

from workflows.language.validation import Catalog
from workflows.models import BusinessCalendar, Workflow
from workflows.tools import TOOLS

connection_sources: list[Callable[[str], Iterable[str]]] = []  # each gives a tenant's connection names


def connections(tenant: str) -> set[str]:
    return {name for source in connection_sources for name in source(tenant)}


def of(tenant: str) -> Catalog:
    return Catalog(
        tools=TOOLS,
        connections=connections(tenant),
        workflows=set(Workflow.objects.of(tenant).filter(deleted_at=None).values_list("slug", flat=True)),
        calendars={"default", *BusinessCalendar.objects.of(tenant).values_list("slug", flat=True)},
    )
