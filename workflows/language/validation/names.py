"""The tools, connections, workflows and calendars that a definition names."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from workflows.language.model import Call, EventTrigger, StartsRun
from workflows.language.problems import Path, Problem
from workflows.language.validation.outline import Outline


@dataclass(frozen=True)
class Catalog:
    """What exists. None means that it cannot be known here, as without a database."""

    tools: Collection[str] | None = None
    connections: Collection[str] | None = None
    workflows: Collection[str] | None = None
    calendars: Collection[str] | None = None


def errors(outline: Outline, catalog: Catalog) -> Iterator[Problem]:
    for path, step in outline.placed:
        if isinstance(step, Call) and step.tool and catalog.tools is not None and step.tool not in catalog.tools:
            hint = outline.suggest(step.tool, catalog.tools) or " A Python tool's module must be in STEPWELL_MODULES."
            yield Problem("unknown_tool", f"There is no tool `{step.tool}`.{hint}", (*path, "tool"))


def warnings(outline: Outline, catalog: Catalog) -> Iterator[Problem]:
    named: list[tuple[str, str | None, Collection[str] | None, Path]] = [
        ("calendar", outline.header.calendar, catalog.calendars, ())
    ]
    for path, step in outline.placed:
        if isinstance(step, Call):
            named.append(("connection", step.connection, catalog.connections, path))
        if isinstance(step, StartsRun) and step.workflow != outline.header.id:
            named.append(("workflow", step.workflow, catalog.workflows, path))
    for path, trigger in outline.triggers:
        if isinstance(trigger, EventTrigger):
            named.append(("connection", trigger.connection, catalog.connections, path))
    for what, name, known, path in named:
        if name and known is not None and name not in known:
            message = f"The {what} `{name}` does not exist yet.{outline.suggest(name, known)}"
            yield Problem(f"unknown_{what}", message, (*path, what))
