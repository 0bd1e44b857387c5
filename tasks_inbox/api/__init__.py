"""Tasks, absences and calendars in the REST API."""

from tasks_inbox.api import absences, calendars, tasks
from workflows.api.base import route

urls = route({"tasks": tasks.Tasks, "absences": absences.Absences, "calendars": calendars.Calendars})
