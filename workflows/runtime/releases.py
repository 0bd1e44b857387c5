"""Compiled releases. They never change, so each process keeps those that it has used."""

from functools import lru_cache
from uuid import UUID

from workflows.db import database
from workflows.language.business_time import Calendar, MissingCalendar
from workflows.language.release import Graph, Release
from workflows.models import BusinessCalendar, WorkflowVersion
from workflows.steps import parser


@lru_cache(maxsize=256)
def graph(tenant: str, release_id: UUID) -> Graph:
    with database.borrowed():
        definition = WorkflowVersion.objects.of(tenant).values_list("definition", flat=True).get(release=release_id)
    return parser.graph(definition)


def load(tenant: str, release_id: UUID, version: int) -> Release:
    """Returns the release with its current calendar, so that a new closing day counts for open runs too."""
    compiled = graph(tenant, release_id)
    if (name := compiled.definition.calendar) is None:
        return Release(compiled, version)
    return Release(compiled, version, calendar(tenant, name))


def calendar(tenant: str, name: str) -> Calendar:
    with database.borrowed():  # a thread must not hold a connection while it waits for a group commit
        stored = BusinessCalendar.objects.of(tenant).filter(slug=name).first()
    if stored:
        return stored.as_calendar()
    return Calendar() if name == "default" else MissingCalendar(name=name)
