"""What differs between two versions: line by line, and by steps, triggers and top-level fields."""

import difflib
from dataclasses import dataclass

from workflows.language import diagram
from workflows.language.data import JsonObject
from workflows.language.release import graph_hash
from workflows.models import Workflow, WorkflowVersion
from workflows.publishing import text, versions
from workflows.steps import parser


@dataclass(frozen=True)
class Changes:
    added: list[str]
    removed: list[str]
    changed: list[str]


@dataclass(frozen=True)
class Diff:
    old: int
    new: int
    text: str  # unified
    header: Changes  # the top-level fields
    triggers: Changes
    steps: Changes


def pair(workflow: Workflow, number: int, against: int | None) -> tuple[WorkflowVersion, WorkflowVersion]:
    """The old and the new. By default the old is the one before, and the first version is compared with itself."""
    new = versions.find(workflow, number)
    return versions.find(workflow, max(number - 1, 1) if against is None else against), new


def between(old: WorkflowVersion, new: WorkflowVersion) -> Diff:
    names = (f"version {old.number}", f"version {new.number}")
    lines = difflib.unified_diff(text.of(old).splitlines(), text.of(new).splitlines(), *names, lineterm="")
    before, after = _parts(old.definition), _parts(new.definition)
    return Diff(old.number, new.number, "".join(f"{line}\n" for line in lines), *map(_compare, before, after))


def svg(old: WorkflowVersion, new: WorkflowVersion) -> str:
    steps = _compare(_parts(old.definition)[-1], _parts(new.definition)[-1])
    changes = {step: change for change, names in vars(steps).items() for step in names}
    return diagram.diff_svg(parser.graph(old.definition), parser.graph(new.definition), changes)


def _parts(document: JsonObject) -> list[JsonObject]:
    lists = ("triggers", "steps")
    fields = {name: value for name, value in document.items() if name not in lists}
    return [fields, *({part["id"]: part for part in document.get(name, [])} for name in lists)]


def _compare(old: JsonObject, new: JsonObject) -> Changes:
    return Changes(
        added=[name for name in new if name not in old],
        removed=[name for name in old if name not in new],
        changed=[
            name for name in new if name in old and graph_hash({name: old[name]}) != graph_hash({name: new[name]})
        ],
    )
