"""The operations portal. Its rows are read-only: every action goes through the same functions as the API."""

from workflows.admin import (
    bulk,
    conversations,
    dead_letters,
    incidents,
    jobs,
    records,
    releases,
    retention,
    run_parts,
    runs,
    schedules,
    timetable,
    versions,
    workflows,
)
from workflows.admin.site import site

__all__ = [
    "bulk",
    "conversations",
    "dead_letters",
    "incidents",
    "jobs",
    "records",
    "releases",
    "retention",
    "run_parts",
    "runs",
    "schedules",
    "site",
    "timetable",
    "versions",
    "workflows",
]
