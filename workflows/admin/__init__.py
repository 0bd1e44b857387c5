"""The operations portal, built on Django's admin.

Rows are read-only, and every action calls the same function as the API. Importing this package registers the pages.
"""

from workflows.admin.access import audit, members, tenants, tokens
from workflows.admin.definitions import releases, schedules, versions, workflows
from workflows.admin.operations import bulk, dead_letters, incidents, jobs, retention, timetable
from workflows.admin.runs import conversations, run_parts, signals
from workflows.admin.runs import views as runs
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
    "signals",
    "site",
    "tenants",
    "timetable",
    "tokens",
    "versions",
    "workflows",
]
