"""The operations portal. Its rows are read-only: every action goes through the same functions as the API."""

from workflows.admin import (
    audit,
    bulk,
    conversations,
    dead_letters,
    incidents,
    jobs,
    members,
    releases,
    retention,
    run_parts,
    runs,
    schedules,
    tenants,
    timetable,
    tokens,
    versions,
    workflows,
)
from workflows.admin.site import site

__all__ = [
    "audit",
    "bulk",
    "conversations",
    "dead_letters",
    "incidents",
    "jobs",
    "members",
    "releases",
    "retention",
    "run_parts",
    "runs",
    "schedules",
    "site",
    "tenants",
    "timetable",
    "tokens",
    "versions",
    "workflows",
]
