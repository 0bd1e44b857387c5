"""The inbox's tables. A task and all its related rows are deleted with its run."""

from tasks_inbox.models.people import Absence, Preferences
from tasks_inbox.models.tasks import ACTIVE, CLOSED, IS_ACTIVE, Draft, Task, TaskEvent

__all__ = ["ACTIVE", "CLOSED", "IS_ACTIVE", "Absence", "Draft", "Preferences", "Task", "TaskEvent"]
