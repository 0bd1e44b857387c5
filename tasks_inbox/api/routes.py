"""The inbox's routes under `/api/v1`."""

from tasks_inbox.api import tasks
from workflows.api.base import route

urls = route({"tasks": tasks.Tasks})
