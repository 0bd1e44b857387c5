"""Where other apps add to the portal's own pages, when Django starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from workflows.models import Run

MOST_COUNTED = 10_000  # counting on would make a page's time grow with the table


@dataclass(frozen=True)
class Figure:
    """A number on the overview, which links to its list."""

    label: str
    rows: QuerySet[Any]
    link: str
    alarming: bool = False  # whether anything above zero needs someone

    def count(self) -> int:
        return self.rows.order_by().values("pk")[:MOST_COUNTED].count()


figures: list[Callable[[str], list[Figure]]] = []  # each is given the tenant
run_panels: list[
    Callable[[HttpRequest, Run], str]
] = []  # each gives a rendered `<section class="sw-card">`, or nothing
