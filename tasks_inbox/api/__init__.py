"""Tasks, cases, requests, absences and calendars in the REST API."""

from tasks_inbox.api import absences, calendars, cases, requests, tasks
from workflows.api.base import route

urls = route({"tasks": tasks.Tasks, "absences": absences.Absences, "calendars": calendars.Calendars})
case_urls = route({"cases": cases.Cases, "mentions": cases.Mentions, "requests": requests.Requests})
