"""Tasks, calendars and absences in the operations portal."""

from tasks_inbox.admin import absences, calendars, panels, tasks

__all__ = ["absences", "calendars", "panels", "tasks"]
