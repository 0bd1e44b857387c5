"""Tasks, calendars and absences in the operations portal."""

from tasks_inbox import finding
from tasks_inbox.admin import absences, calendars, panels, tasks

__all__ = ["absences", "calendars", "finding", "panels", "tasks"]
