"""Tests a workflow on the pure interpreter, with no database, broker or sleep. `docs/authors/testing.md` is the guide.

    box = Sandbox(Path("claim.yaml"))
    box.mock("bank.pay", {"id": "P-1"})
    run = box.start("claim", {"amount": 5000})
    run.task("review").complete("approve", by="ann")
    box.advance("30d")
    assert run.path == ["route", "review", "pay"]

Only the names in `__all__` are public, and of their members only those without a leading underscore.
"""

from workflows.engine import Refused
from workflows.language.business_time import Calendar
from workflows.language.problems import Invalid
from workflows.testing.calls import HOLD, Call
from workflows.testing.coverage import Coverage
from workflows.testing.incidents import Incident
from workflows.testing.rows import Compensation, StepRun
from workflows.testing.run import Run
from workflows.testing.sandbox import Sandbox
from workflows.testing.scripts import ToolCall
from workflows.testing.tasks import Task
from workflows.tools import PermanentError, ToolError

__all__ = [
    "HOLD",
    "Calendar",
    "Call",
    "Compensation",
    "Coverage",
    "Incident",
    "Invalid",
    "PermanentError",
    "Refused",
    "Run",
    "Sandbox",
    "StepRun",
    "Task",
    "ToolCall",
    "ToolError",
]
