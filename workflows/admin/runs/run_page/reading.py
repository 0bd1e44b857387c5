"""What all the parts start from: the run, and what the address asks to see of it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from uuid import UUID

import msgspec
from django.http import QueryDict

from workflows.engine.snapshot import Snapshot
from workflows.language.problems import printable
from workflows.language.release import Graph
from workflows.models import Run
from workflows.runtime import releases


@dataclass
class Reading:
    run: Run
    now: datetime
    asked: QueryDict  # whatever in it makes no sense is ignored

    @cached_property
    def graph(self) -> Graph:
        return releases.graph(self.run.tenant_id, self.run.release_id)

    @cached_property
    def snapshot(self) -> Snapshot:
        return msgspec.convert(self.run.snapshot.control, Snapshot)

    def name(self, step_id: str | None) -> str:
        """A step of the version that the run was migrated from goes by its id."""
        step = self.graph.steps.get(step_id or "")
        return printable(step.name, 80) if step and step.name else step_id or ""

    def text(self, parameter: str) -> str:
        return printable(self.asked.get(parameter) or "", 128)

    def number(self, parameter: str) -> int | None:
        text = self.text(parameter)
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None

    def id(self, parameter: str) -> UUID | None:
        try:
            return UUID(self.text(parameter))
        except ValueError:
            return None
