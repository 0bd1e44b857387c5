"""The inbox's tables. A task and all its related rows are deleted with its run."""

from tasks_inbox.models.comments import CaseComment, Mention
from tasks_inbox.models.guests import GuestLink, GuestUse, Receipt
from tasks_inbox.models.people import Absence, Preferences
from tasks_inbox.models.tasks import ACTIVE, CLOSED, IS_ACTIVE, Draft, Task, TaskEvent

__all__ = [
    "ACTIVE",
    "CLOSED",
    "IS_ACTIVE",
    "Absence",
    "CaseComment",
    "Draft",
    "GuestLink",
    "GuestUse",
    "Mention",
    "Preferences",
    "Receipt",
    "Task",
    "TaskEvent",
]
