"""Tasks, calendars and absences in the operations portal."""

from tasks_inbox.admin import absences, calendars, panels, tasks
from tasks_inbox.tasks import queries

__all__ = ["absences", "calendars", "panels", "queries", "tasks"]
